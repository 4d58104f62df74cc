"""The whole result: assembling it, its type and JSON Schemas, and reading a stored one."""
