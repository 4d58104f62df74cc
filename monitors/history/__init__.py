"""The checks' questions over time: the latest stretch, the onset of a fault, and the trends."""
