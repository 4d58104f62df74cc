"""The days of the rows, and the periods that they are counted in."""
