"""The model as a run sees it."""
