"""A result as tables, for people's own tools."""
