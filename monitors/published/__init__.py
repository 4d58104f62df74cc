"""Whole results: their types, their JSON Schemas, and reading those that were stored."""
