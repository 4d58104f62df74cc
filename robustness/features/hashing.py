"""Hashes of cells and rows, so that a draw follows a row's content and not its position."""

import hashlib

import numpy as np
import pandas as pd


def scramble(keys: np.ndarray) -> np.ndarray:
    """SplitMix64's finaliser: every bit of a key reaches every bit of its hash."""
    keys = (keys ^ (keys >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
    keys = (keys ^ (keys >> 27)) * np.uint64(0x94D049BB133111EB)
    return keys ^ (keys >> 31)


def cell_hashes(matrix: np.ndarray) -> np.ndarray:
    """A uint64 for each cell, from its value and column. All NaNs are equal, as are 0 and -0."""
    bits = np.where(np.isnan(matrix), np.nan, matrix + 0.0).view(np.uint64)
    return scramble(bits ^ scramble(np.arange(1, matrix.shape[-1] + 1, dtype=np.uint64)))


def row_hashes(matrix: np.ndarray) -> np.ndarray:
    """A uint64 for each row, from its content alone."""
    hashes = np.empty(len(matrix), dtype=np.uint64)
    step = 2048  # small enough for the processor's cache
    for start in range(0, len(matrix), step):
        hashes[start : start + step] = cell_hashes(matrix[start : start + step]).sum(axis=1)
    return hashes


def draw_rows(
    matrix: np.ndarray, size: int, seed: int, purpose: str, weights: np.ndarray | None = None
) -> np.ndarray:
    """The positions of at most `size` random rows. Shuffling `matrix` draws the same content.

    With `weights`, each row comes as often as its weight deserves, so that plain means over the
    drawn rows estimate weighted ones.
    """
    hashes = row_hashes(matrix)
    # Copies of a row are numbered, or they would all be drawn together.
    copy = pd.Series(hashes).groupby(hashes, sort=False).cumcount().to_numpy(dtype=np.uint64)
    salt = int.from_bytes(hashlib.sha256(f"{seed}/{purpose}".encode()).digest()[:8], "little")
    order = np.argsort(scramble(scramble(hashes ^ np.uint64(salt)) + copy))
    return order[:size] if weights is None else order[even_steps(weights[order], size)]


def even_steps(weights: np.ndarray, size: int) -> np.ndarray:
    """Systematic sampling: positions at even steps through the running total of the weights."""
    size, totals = min(size, len(weights)), np.cumsum(weights)
    return np.searchsorted(totals, (np.arange(size) + 0.5) / max(size, 1) * totals[-1:])
