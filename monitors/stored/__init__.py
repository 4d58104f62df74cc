"""The types that every stored result shares, and how its numbers are rounded."""
