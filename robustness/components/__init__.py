"""Which components exist and which a study uses. Light: nothing here loads NumPy."""
