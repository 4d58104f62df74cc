"""Both models' approvals of groups that are known only as probabilities."""

from collections.abc import Iterator, Sequence

import numpy as np

from monitors.checks.bias.rates import are_minor
from monitors.checks.challenger.result import GroupRatio, interval_of
from monitors.data.dataset import Dataset
from monitors.data.partitions.memberships import Memberships
from monitors.result_types.rounding import rounded
from monitors.stats.group_means import rate_ratios
from monitors.stats.intervals import Z, divide, exactly
from monitors.stats.membership import METHODS, means_with_influence
from monitors.stats.sampling import LEAST_ROWS_TO_JUDGE
from riskmon_core.levels import find_level


def inferred_ratios(
    groups: Memberships,
    approvals: Sequence[np.ndarray],
    paired: np.ndarray,
    icc: float,
    data: Dataset,
) -> Iterator[GroupRatio]:
    """`approvals` are the model's and the challenger's, by row."""
    design, sizes = data.sample.design, groups.probabilities @ paired
    if len(large := np.flatnonzero(sizes >= LEAST_ROWS_TO_JUDGE)) < 2:
        return
    names, effect = [groups.labels[i] for i in large], design.whole.design_effect(icc)
    declared = data.params.reference_groups.get(groups.name)
    reference = None if declared is None else find_level(declared, names)
    weights, ranks = design.weighted((paired & groups.is_known) * 1.0), []
    candidates = np.flatnonzero(~are_minor(groups.probabilities[large] @ weights))
    for method in METHODS:
        rates, ratios, influences = [], [], []
        for model, approved in enumerate(approvals):
            means, influence = means_with_influence(
                method, groups.probabilities, approved, weights, effect
            )
            means, influence = means.of(large), influence[large]
            # Both estimates take the group that the first finds highest, so that they compare.
            ranks.append(candidates[np.argsort(-means.value[candidates].round(12), kind="stable")])
            against = ranks[model][0] if reference is None else reference
            found = rate_ratios(means.pairs(), reference, ranks[model]).estimate
            rates.append(means.value.clip(0, 1))
            ratios.append(
                [exactly(1.0) if i == against else found.at(i) for i in range(len(large))]
            )
            shares = divide(means.value, means.value[against])
            influences.append(
                divide(influence - np.outer(shares, influence[against]), means.value[against])
            )
        margins = Z * np.sqrt(((influences[1] - influences[0]) ** 2).sum(axis=1) * effect)
        # Vague probabilities tell too little to regress on.
        for i in np.flatnonzero((means.n >= LEAST_ROWS_TO_JUDGE) | (method == "weighted")):
            gap = ratios[1][i].value - ratios[0][i].value
            yield GroupRatio(
                protected_class=groups.name,
                group=names[i],
                estimate=method,
                n=round(sizes[large[i]]),
                score_rate=rounded(rates[0][i]),
                challenger_rate=rounded(rates[1][i]),
                score_ratio=interval_of(ratios[0][i]),
                challenger_ratio=interval_of(ratios[1][i]),
                ratio_difference=interval_of((gap, gap - margins[i], gap + margins[i])),
            )
