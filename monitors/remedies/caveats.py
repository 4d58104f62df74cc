"""What a reader must know before acting on the answers."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TypeVar

import numpy as np

from monitors.data.dataset import Dataset
from monitors.drawing.wording import day
from monitors.remedies.fairer import Shortfall
from monitors.remedies.result import Answer
from monitors.remedies.rows import Portion
from monitors.stats.tally import tally

A = TypeVar("A", bound=Answer)
_MOSTLY = 0.9


def subject_to(answer: A, provisos: Sequence[str]) -> A:
    return answer.model_copy(update={"text": " ".join([answer.text, *provisos])})


def on_labels(parts: Mapping[str, Portion]) -> list[str]:
    """A lender sees how a loan ends only if it was granted."""
    rows = parts["report"]
    if not (decision := rows.data.sample.outcomes.decision):
        return []
    labelled, sizes = tally(decision, weights=rows.known)[:2], tally(decision)[:2]
    shares = labelled / sizes.clip(1)
    if shares.min() >= shares.max() / 2:
        return []
    return [
        "Labels come wholly or mostly from approved rows, so this says little of how the "
        "declined would fare, and favours any candidate."
    ]


def on_training(gaps: Sequence[Shortfall]) -> str | None:
    if not gaps:
        return None
    classes = " and ".join(dict.fromkeys(gap.protected_class for gap in gaps))
    return (
        f"No candidate reads a protected class or an estimate of one, but training used {classes}: "
        "to pick the features to drop, and to reweight and relabel the rows near the cut for the "
        "fairer refits. These may therefore lean on features that go with the class. Some laws "
        "forbid such use, so it needs legal review before a candidate is deployed."
    )


def on_rows(
    data: Dataset, parts: Mapping[str, Portion], skipped: Sequence[Shortfall]
) -> Iterator[str]:
    used, n_rows = sum(len(rows.positions) for rows in parts.values()), data.sample.design.n_rows
    if used < n_rows:
        last = parts["report"].described().last_day
        until = f", up to {day(last)}, so nothing later is tested" if last else ""
        yield (
            f"{used:,} of the sample's {n_rows:,} rows are used{until}. Rows that are too young or "
            "have no score are left out, and of a large table a draw is taken."
        )
    if np.mean(parts["fit"].days < parts["report"].first_day) < _MOSTLY:
        yield (
            "This is no test out of time: the report's rows are not all later than the others, "
            "since dates are missing or shared, or accounts span them."
        )
    if data.params.baseline_is == "training":
        yield "The baseline is the training data, which overstates the performance that was lost."
    if data.params.calibration in ("conservative", "relative"):
        yield "The model is not meant to be calibrated exactly, so recalibrating may be unwanted."
    if skipped:
        yield f"No search was made for {', '.join(gap.name for gap in skipped)}."
