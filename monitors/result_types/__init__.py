"""The types that checks build their part of the result from. `monitors.result` joins them."""
