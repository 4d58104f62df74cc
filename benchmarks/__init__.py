"""The timings and simulations behind the figures in the docs."""
