"""What every perturbation shares: its random draws, and the rules on what may move."""

from itertools import count
from typing import Any, ClassVar
from zlib import crc32

import numpy as np

from riskmon_core.settings import Settings
from robustness.features import row_hashes
from robustness.study import StudyData


class Draws:
    """Random arrays `(rows, neighbours, *shape)`.

    A number depends on the seed, the purpose, the row's content and the neighbour's number, so
    neither the batch nor the count of neighbours changes it.
    """

    def __init__(self, seed: int, purpose: str, rows: np.ndarray, neighbours: int) -> None:
        self._key = (seed, crc32(purpose.encode()))
        self._hashes = row_hashes(rows).tolist()
        self._neighbours = neighbours
        self._calls = count()

    def normal(self, *shape: int) -> np.ndarray:
        return np.stack([rng.standard_normal((self._neighbours, *shape)) for rng in self._next()])

    def uniform(self, *shape: int) -> np.ndarray:
        return np.stack([rng.random((self._neighbours, *shape)) for rng in self._next()])

    def _next(self) -> list[np.random.Generator]:
        call = next(self._calls)
        return [np.random.default_rng((*self._key, call, row)) for row in self._hashes]


class Perturbation:
    """Subclasses write `propose`. They keep no reference to the study, which workers never get."""

    name: ClassVar[str]
    is_small: ClassVar[bool] = False
    """Whether a sound explanation should hardly change. The monitor judges only these."""

    class Params(Settings):
        pass

    def __init__(self, params: Any, study: StudyData, n_neighbours: int, seed: int) -> None:
        self.params = params
        self.profile = study.profile
        self.n_neighbours = n_neighbours
        self.seed = seed

    def propose(self, rows: np.ndarray, attributions: np.ndarray, draws: Draws) -> np.ndarray:
        """Neighbours `(n, k, D)` of `rows` `(n, 1, D)`, whose attributions are `(n, D)`."""
        raise NotImplementedError

    def neighbours(self, rows: np.ndarray, attributions: np.ndarray) -> np.ndarray:
        draws = Draws(self.seed, self.name, rows, self.n_neighbours)
        proposed = self.propose(rows[:, None], attributions, draws)
        shape = (len(rows), self.n_neighbours, rows.shape[1])
        return self.profile.constrain(rows[:, None], np.broadcast_to(proposed, shape))

    def describe(self) -> dict[str, Any]:
        """The parameters in force, as JSON values."""
        return self.params.model_dump(mode="json", by_alias=True)

    def log(
        self, rows: np.ndarray, attributions: np.ndarray, n_moved: np.ndarray
    ) -> dict[str, np.ndarray]:
        """Arrays to keep for `summarise`, one entry a row. `n_moved` counts changed cells."""
        return {}

    def summarise(self, log: dict[str, np.ndarray], ids: np.ndarray) -> dict[str, Any]:
        return {}
