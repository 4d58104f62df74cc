"""Column roles, reading and conforming tables, and input errors."""
