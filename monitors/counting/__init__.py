"""Passes over the rows. Each returns a summary whose size does not grow with them."""
