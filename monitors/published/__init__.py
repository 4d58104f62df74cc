"""The types of what riskmon stores, and the JSON Schemas that are generated from them."""
