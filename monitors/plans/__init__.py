"""Writing a plan, running it, and keeping its results."""
