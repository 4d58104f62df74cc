"""Tables as float matrices: encoding them, hashing and drawing rows, ranking columns."""

from robustness.features.hashing import cell_hashes, draw_rows, row_hashes, scramble
from robustness.features.space import FeatureSpace

__all__ = ["FeatureSpace", "cell_hashes", "draw_rows", "row_hashes", "scramble"]
