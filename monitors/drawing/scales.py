"""The axis that the small plots in one column of a table share."""

from collections.abc import Iterable
from dataclasses import dataclass

from matplotlib.ticker import MaxNLocator


@dataclass(frozen=True)
class Scale:
    ticks: tuple[float, ...]

    @classmethod
    def over(
        cls, values: Iterable[float | None], most: float = float("inf"), anchor: float = 0
    ) -> "Scale":
        """Round ticks that span `anchor` and the values, but stop at `most`."""
        known = [anchor, *(min(value, most) for value in values if value is not None)]
        low, high = min(known), max(known)
        locator = MaxNLocator(4, steps=[1, 2, 2.5, 5, 10])
        ticks = locator.tick_values(*((low, high) if high - low > 1e-9 else (0, 1)))
        return cls(tuple(float(f"{tick:.6g}") + 0.0 for tick in ticks))

    def down(self, value: float) -> str:
        """The same as `at`, from the top of an upright axis."""
        return self.at(self.ticks[0] + self.ticks[-1] - value)

    def at(self, value: float) -> str:
        """As a share of the plot's width. A value past an end is put at that end."""
        low, high = self.ticks[0], self.ticks[-1]
        return f"{min(max((value - low) / (high - low), 0), 1):.1%}"
