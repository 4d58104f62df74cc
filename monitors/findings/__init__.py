"""Judging evidence against limits."""
