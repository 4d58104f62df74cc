"""The one ranking of features: by descending absolute attribution, the lower column first."""

import numpy as np


def ranking(attributions: np.ndarray) -> np.ndarray:
    """Columns from the most to the least important, along the last axis."""
    return np.argsort(-np.abs(attributions), axis=-1, kind="stable")


def ranks(attributions: np.ndarray) -> np.ndarray:
    """Each feature's place in the ranking, from 0."""
    order = ranking(attributions)
    places = np.empty(order.shape, order.dtype)
    np.put_along_axis(places, order, np.arange(order.shape[-1]), axis=-1)
    return places
