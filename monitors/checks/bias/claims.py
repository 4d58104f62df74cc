"""Fairness findings: each group's rates against the reference's, each on its own denominator."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from monitors.checks.bias.counts import GroupCounts, count_groups
from monitors.checks.check import Counted
from monitors.data.outcomes import Target
from monitors.data.overview import Overview
from monitors.findings.evidence import Claim, Evidence, Note, not_assessed
from monitors.findings.ids import comparison_topic
from monitors.findings.phrases import percent
from monitors.stats.classification import is_censored
from monitors.stats.intervals import Estimate, Share, effective_share, p_equal_shares, ratio
from monitors.stored.rounding import rounded
from riskmon_core.errors import listing
from riskmon_core.levels import find_level, label_of

CHECK = "bias"
LEAST_ROWS_IN_A_PAIR = 30
MOST_GROUPS_IN_A_PAIR = 100
ERROR_RATES = {"fpr": "false positive rate", "fnr": "false negative rate"}


@dataclass(frozen=True)
class Group:
    name: str
    """Such as "sex=female", or "sex=female & race=Black"."""
    decided: tuple[Share, Share]
    """The share of scored rows with each decision, labelled or not."""
    errors: dict[str, Share]

    @property
    def n(self) -> float:
        return self.decided[0].n


def claims(counted: Counted) -> list[Claim]:
    return assess(counted.overview, counted.of(count_groups))[1]


def assess(
    overview: Overview, counted: Sequence[GroupCounts]
) -> tuple[list[dict[str, Any]], list[Claim]]:
    protected, target = overview.roles.protected, overview.target
    if not protected and target.task == "regression":
        return [], []
    rates, claims = [], list[Evidence | Note]()
    for counts in counted:
        groups = _groups(counts, target)
        if len(counts.classes) == 2:
            largest = sorted(groups, key=lambda i: -round(groups[i].n, 6))[:MOST_GROUPS_IN_A_PAIR]
            groups = {i: groups[i] for i in sorted(largest) if groups[i].n >= LEAST_ROWS_IN_A_PAIR}
        if not groups:
            continue
        reference = _reference(counts, groups, overview, claims)
        if len(counts.classes) == 1:
            rates += [_row(counts, i, own, i == reference, target) for i, own in groups.items()]
        others = [own for position, own in groups.items() if position != reference]
        for group in others:
            claims += _compare(
                group,
                groups[reference],
                counts.classes,
                target,
                comparison_topic(
                    group.name,
                    [
                        g.name
                        for g in (
                            groups.values()
                            if len(counts.classes) == 1
                            else (group, groups[reference])
                        )
                    ],
                ),
            )
    for field in protected:
        claims += _untested(field.name, rates, overview)
    if not protected:
        claims.append(
            not_assessed(CHECK, overview.sample.rows, "the schema has no protected class")
        )
    return rates, claims


def _groups(counts: GroupCounts, target: Target) -> dict[int, Group]:
    def share(group: int, labels: Any, decision: int) -> Share:
        weights, squares = counts.weights[group, labels], counts.squared_weights[group, labels]
        return effective_share(weights[..., decision].sum(), weights.sum(), squares.sum())

    positive = target.positive
    # Error rates would be 0% or 100% in every group, whatever the model does.
    if is_censored(counts.weights.sum(axis=0)):
        positive = None
    return {
        group: Group(
            " & ".join(map("=".join, zip(counts.classes, counts.groups[group], strict=True))),
            (share(group, slice(None), 0), share(group, slice(None), 1)),
            {}
            if positive is None
            else {
                "fpr": share(group, 1 - positive, positive),
                "fnr": share(group, positive, 1 - positive),
            },
        )
        for group in np.flatnonzero(counts.weights.any(axis=(1, 2))).tolist()
    }


def _reference(
    counts: GroupCounts, groups: dict[int, Group], overview: Overview, claims: list[Evidence | Note]
) -> int:
    """The declared group, else the largest. In a pair, the largest within the declared ones."""
    candidates = list(groups)
    for axis, name in enumerate(counts.classes):
        declared = overview.params.reference_groups.get(name)
        if declared is None:
            continue
        labels = sorted({counts.groups[group][axis] for group in candidates})
        if (found := find_level(declared, labels)) is not None:
            candidates = [own for own in candidates if counts.groups[own][axis] == labels[found]]
        elif len(counts.classes) == 1:
            message = (
                f"The reference group {label_of(declared)!r} has no scored row, so the largest of "
                f"{listing(labels)} is assumed in its place."
            )
            claims.append(Note(CHECK, name, "assumption", "warn", 0, message))
    return max(candidates, key=lambda group: round(counts.weights[group].sum(), 6))


def _favourable(target: Target) -> int | None:
    """As a position in `Group.decided`, where a multiclass model's favourable class is 1."""
    return 1 if target.task == "multiclass" else target.favourable


def _compare(
    group: Group, reference: Group, classes: tuple[str, ...], target: Target, topic: str
) -> Iterator[Evidence]:
    def evidence(
        rate: str, name: str, pair: Sequence[Share], higher_is_worse: bool, end: str = ""
    ) -> Evidence:
        sides = list(zip((group, reference), pair, strict=True))
        if pair[0].value != pair[1].value and (pair[0].value > pair[1].value) != higher_is_worse:
            sides.reverse()
        (worse, own), (better, other) = sides
        estimate = ratio(own.estimate(), other.estimate())
        statement = (
            f"The {name} is {percent(own.value)} for {worse.name} against "
            f"{percent(other.value)} for {better.name}{_ratio_phrase(estimate)}{end}"
        )
        return Evidence(
            CHECK,
            worse.name,
            f"{rate}_ratio",
            *estimate,
            n=min(own.n, other.n),
            statement=statement,
            p_value=p_equal_shares(own, other),
            column=classes[0],
            is_detail=len(classes) > 1,
            topic=topic,
        )

    favourable = _favourable(target)
    if favourable is None:
        judged = [
            evidence(
                "selection_rate",
                f"rate of the prediction {target.classes[decision]}",
                [group.decided[decision], reference.decided[decision]],
                higher_is_worse=False,
                end=", with both outcomes judged as no favourable_label is set",
            )
            for decision in (0, 1)
        ]
        yield min(judged, key=lambda own: (round(np.nan_to_num(own.value, nan=2), 9), own.low))
    else:
        outcome = target.classes[target.favourable or 0]
        pair = [group.decided[favourable], reference.decided[favourable]]
        yield evidence(
            "selection_rate", f"rate of the favourable prediction {outcome}", pair, False
        )
    for rate in group.errors:
        pair = [group.errors[rate], reference.errors[rate]]
        if pair[0].n and pair[1].n:
            # An error that hands out the favourable outcome harms the group that gets less of it.
            hands_out = target.positive if rate == "fpr" else 1 - (target.positive or 0)
            yield evidence(rate, ERROR_RATES[rate], pair, higher_is_worse=hands_out != favourable)


def _ratio_phrase(estimate: Estimate) -> str:
    return f", a ratio of {estimate.value:.2f}" if math.isfinite(estimate.value) else ""


def _row(
    counts: GroupCounts, position: int, group: Group, is_reference: bool, target: Target
) -> dict[str, Any]:
    favourable = _favourable(target)
    selected = (target.positive or 0) if favourable is None else favourable
    row = {
        "protected_class": counts.classes[0],
        "group": counts.groups[position][0],
        "is_reference": is_reference,
        "selected_class": target.classes[
            selected if target.favourable is None else target.favourable
        ],
    }
    unknown = dict.fromkeys(ERROR_RATES if target.task == "binary" else (), Share(0, 0))
    for rate, share in {
        "selection_rate": group.decided[selected],
        **unknown,
        **group.errors,
    }.items():
        ends = share.estimate() if share.n else (None, None, None)
        row |= dict(zip((rate, f"{rate}_low", f"{rate}_high"), map(rounded, ends), strict=True))
        row[f"{rate}_n"] = round(share.n)
    return row


def _untested(name: str, rates: list[dict[str, Any]], overview: Overview) -> Iterator[Note]:
    """What could not be compared in one protected class."""
    rows, task = [row for row in rates if row["protected_class"] == name], overview.target.task
    if len(rows) < 2:
        reason = f"{name} has fewer than two groups with a score"
        if task == "regression":
            reason = "fairness is tested for classifiers only"
        elif task == "multiclass" and overview.target.favourable is None:
            reason = "with more than two classes, fairness needs favourable_label"
        yield not_assessed(CHECK, overview.sample.rows, reason, name)
        return
    for rate, meaning in ERROR_RATES.items() if task == "binary" else ():
        lacking = [row for row in rows if not row[f"{rate}_n"]]
        if lacking:
            # Without the reference's rate, no group of the class has anything to be held against.
            affected = rows if any(row["is_reference"] for row in lacking) else lacking
            n = sum(row["selection_rate_n"] for row in affected if not row["is_reference"])
            groups = listing(row["group"] for row in lacking)
            message = f"Not assessed: the labels give no {meaning} of {name} for {groups}."
            yield Note(CHECK, name, f"{rate}_ratio", "not_assessed", n, message)
