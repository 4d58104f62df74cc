"""The rows to fit on, to choose on and to report on, in the order of time."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from monitors.data.dataset import Dataset, Scored
from monitors.data.outcomes.rows import Target
from monitors.data.sampling.design import SamplingDesign
from monitors.data.sampling.draw import content_hashes
from monitors.data.sampling.identifiers import combined, n_distinct
from monitors.data.side import Size
from monitors.remedies.result import RowsUsed
from monitors.stats.tally import Coded
from riskmon_core.errors import InputError

SHARES = {"fit": 0.5, "choose": 0.2, "report": 0.3}
MOST_ROWS, LEAST_DRAWN, MOST_CELLS = 100_000, 20_000, 5_000_000
LEAST_OF_A_CLASS, LEAST_AMOUNTS = 30, 100
"""In each of the three parts."""
_MOST_ROWS_A_LABEL = 3


@dataclass(frozen=True)
class Portion:
    """Some of one table's rows. `data` has them as its sample, so the checks' code can see them."""

    data: Dataset
    positions: np.ndarray
    """Among the table's rows that count."""

    @property
    def is_binary(self) -> bool:
        return self.data.target.task == "binary"

    @cached_property
    def label(self) -> np.ndarray:
        return labels_of(self.data.sample, self.data.target)

    @cached_property
    def known(self) -> np.ndarray:
        return ~np.isnan(self.label)

    @cached_property
    def weights(self) -> np.ndarray:
        return self.data.sample.design.weighted(np.ones(len(self.positions)))

    @cached_property
    def days(self) -> np.ndarray:
        date, side = self.data.roles.only("prediction_date"), self.data.sample.side
        if date and date.name in side.table:
            return side.days(date.name)
        return np.full(len(self.positions), "NaT", "datetime64[D]")

    @property
    def first_day(self) -> Any:
        return np.fmin.reduce(self.days)

    def only(self, is_kept: np.ndarray) -> "Portion":
        scored, data = self.data.sample, self.data
        side, n_rows = _taken(replace(scored.side, kept=None), is_kept), int(is_kept.sum())
        kept = np.zeros(side.table.n_rows, bool)
        kept[scored.side.keep(np.arange(len(kept)))[is_kept]] = True
        side = replace(side, size=Size(n_rows), kept=kept)
        if side.clusters:
            codes, accounts = pd.factorize(side.clusters.codes, sort=True)
            side = replace(side, clusters=Coded(codes, len(accounts)) if n_rows else None)
        sample = replace(
            _taken(scored, is_kept),
            side=side,
            outcomes=_taken(scored.outcomes, is_kept),
            design=SamplingDesign(n_rows, side.weights, side.clusters),
        )
        groups = tuple(_taken(each, is_kept) for each in data.groups)
        memberships = tuple(_taken(each, is_kept) for each in data.memberships)
        data = replace(data, sample=sample, groups=groups, memberships=memberships)
        return Portion(data, self.positions[is_kept])

    def described(self) -> RowsUsed:
        first, last = self.first_day.item(), np.fmax.reduce(self.days).item()
        return RowsUsed(
            n=len(self.positions), n_labelled=int(self.known.sum()), first_day=first, last_day=last
        )


def whole_table(data: Dataset, scored: Scored) -> Portion:
    """What follows the sample's rows in `data`, other than its groups, is left out."""
    data = replace(data, sample=scored, days=None, periods=None, segments=(), expectation=None)
    return Portion(data, np.arange(scored.design.n_rows))


def labels_of(scored: Scored, target: Target) -> np.ndarray:
    """An amount, or 1 for the positive class and 0 for the other. NaN where there is none."""
    outcomes = scored.outcomes
    if outcomes.label is not None:
        return np.array([target.positive == 0, target.positive == 1, np.nan])[outcomes.label.codes]
    return np.full(scored.design.n_rows, np.nan) if outcomes.actual is None else outcomes.actual


def draw(rows: Portion, is_usable: np.ndarray, seed: int) -> tuple[Portion, np.ndarray]:
    """A bounded draw of whole accounts, and a random key for each row that an account shares."""
    scored, roles = rows.data.sample, rows.data.roles
    if scored.design.clusters:
        keys = scored.design.clusters.codes.astype(np.uint64)
    else:
        keys = content_hashes(
            scored.side, roles, np.zeros(len(is_usable), np.uint64), is_exact=False
        )
        # Copies of a row stay together, unless the features are so coarse that most rows are alike.
        if n_distinct(keys) < len(keys) / 2:
            keys = combined(keys, pd.Series(keys).groupby(keys).cumcount().to_numpy(np.uint64))
    keys = combined(keys, pd.util.hash_array(np.array([seed])))
    most = np.clip(MOST_CELLS // max(len(roles.predictors), 1), LEAST_DRAWN, MOST_ROWS)
    size = max((is_usable & rows.known).sum(), is_usable.sum() / _MOST_ROWS_A_LABEL, 1)
    is_drawn = is_usable & (keys / 2.0**64 <= most / size)
    return rows.only(is_drawn), keys[is_drawn]


def split(data: Dataset, seed: int) -> dict[str, Portion]:
    """An account goes by its first day: its last would sort those that defaulted to the front."""
    outcomes = data.sample.outcomes
    is_usable = np.isfinite(np.asarray(outcomes.score))
    if outcomes.decision:
        is_usable &= outcomes.decision.codes < 2
    if data.sample.is_young is not None:
        is_usable &= ~data.sample.is_young
    rows, keys = draw(whole_table(data, data.sample), is_usable, seed)
    accounts, _ = pd.factorize(keys, sort=True)
    first_days = pd.Series(rows.days).groupby(accounts).min().to_numpy().view(np.int64)
    order = np.argsort(first_days, kind="stable")
    labelled = np.bincount(accounts, rows.known)[order]
    ends = np.cumsum(list(SHARES.values()))[:-1] * labelled.sum()
    part = np.searchsorted(ends, np.cumsum(labelled))[np.argsort(order)][accounts]
    for number, name in enumerate(SHARES):
        _require_enough(rows.label[rows.known & (part == number)], name, rows)
    return {name: rows.only(part == number) for number, name in enumerate(SHARES)}


def _require_enough(labels: np.ndarray, part: str, rows: Portion) -> None:
    n, least, what = len(labels), LEAST_AMOUNTS, "labelled rows whose labels vary"
    if rows.is_binary:
        n, least = int(min(labels.sum(), n - labels.sum())), LEAST_OF_A_CLASS
        what = "labelled rows of each class"
    elif n and not np.ptp(labels):
        n = 0
    if n < least:
        raise InputError(
            f"There are too few rows to look for alternatives, which is not to say that none "
            f"exists. The {SHARES[part]:.0%} of the sample to {part} on need {least} {what}, and "
            "have fewer. Give a longer sample, with labels that are mature."
        )


def _taken(record: Any, is_kept: np.ndarray) -> Any:
    """A dataclass, with each of its fields that runs along the rows cut down to these."""
    changes: dict[str, Any] = {}
    for field in fields(record):
        value = getattr(record, field.name)
        if isinstance(value, Coded):
            changes[field.name] = Coded(value.codes[is_kept], value.size)
        elif isinstance(value, np.ndarray) and value.shape[-1:] == is_kept.shape:
            changes[field.name] = value[..., is_kept]
    return replace(record, **changes)
