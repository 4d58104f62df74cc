"""What the engine needs of an explainer."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from threading import RLock
from typing import Any, ClassVar, TypeVar

import numpy as np
from pydantic import Field

from riskmon_core.settings import Settings
from robustness.models import Predictor

Built = TypeVar("Built")
SEEDS = 2**32


@dataclass(frozen=True, eq=False)
class Attributions:
    values: np.ndarray
    """One row for each explained row, one column for each feature."""
    base_values: np.ndarray
    local_fit: np.ndarray | None = None
    """The R² of a surrogate model, where there is one."""
    work: Any = field(default=None, repr=False)
    """Whatever the explainer can reuse for the neighbours of these rows."""


class SetUp:
    """Things that are built when first needed, once in each process, and never pickled."""

    def __init__(self, most: int | None = None) -> None:
        self._most = most
        self._built: dict[Hashable, Any] = {}
        self._lock = RLock()

    def get(self, key: Hashable, build: Callable[[], Built]) -> Built:
        with self._lock:
            built = self._built.pop(key) if key in self._built else build()
            self._built[key] = built
            if self._most is not None and len(self._built) > self._most:
                del self._built[next(iter(self._built))]
            return built

    def __reduce__(self) -> tuple[Any, ...]:
        return SetUp, (self._most,)


class Explainer:
    """An explanation is a pure function of model, background, row and seed.

    A subclass need only write `explain`. It finds the encoded baseline in `self.background`,
    unless it overrides `summarise` to keep less.
    """

    class Params(Settings):
        random_seed: int | None = Field(None, ge=0, lt=SEEDS)
        """By default the seed of the run."""

    name: ClassVar[str]
    is_random: ClassVar[bool] = True

    def __init__(
        self,
        predictor: Predictor,
        training: np.ndarray,
        params: Any,
        seed: int,
        labels: np.ndarray | None = None,
        whole_background: bool = False,
    ) -> None:
        self.predictor = predictor
        self.params = params
        own_seed = getattr(params, "random_seed", None)
        self.seed = (seed if own_seed is None else own_seed) % SEEDS
        self.set_up = SetUp()
        self.background = self.summarise(training, labels, whole_background)

    def summarise(self, training: np.ndarray, labels: np.ndarray | None, whole: bool) -> Any:
        """Check the settings against the baseline, and return what to keep of it."""
        return training

    def explain(self, rows: np.ndarray) -> Attributions:
        raise NotImplementedError

    def explain_neighbours(self, explained: Attributions, neighbours: np.ndarray) -> np.ndarray:
        """The values of `neighbours` (rows, neighbours, features) of the `explained` rows."""
        flat = neighbours.reshape(-1, neighbours.shape[-1])
        return self.explain(flat).values.reshape(neighbours.shape)

    def describe(self) -> dict[str, Any]:
        """JSON values that say what the numbers mean and how they were computed."""
        is_regression = self.predictor.model.task == "regression"
        return {"units": "prediction" if is_regression else "probability", "path": "general"}
