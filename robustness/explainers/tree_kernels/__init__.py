"""Compiled kernels that walk a model's trees. Importing one loads Numba."""
