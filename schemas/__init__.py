"""The published JSON Schemas, in `json/`. No code of ours imports this package."""
