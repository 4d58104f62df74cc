"""The events on the wrong side of a known cut, in rows and in money."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from monitors.checks.check import Counted
from monitors.data.dataset import Dataset, Scored
from monitors.data.outcomes.event_counts import EventCounts, EventTable
from monitors.data.outcomes.score_bins import (
    N_BINS,
    POSITIVE,
    UNLABELLED,
    binary_labels,
    class_name,
)
from monitors.data.privacy import LEAST_ROWS
from monitors.data.sampling.design import PartSizes
from monitors.data.sampling.scope import Scope
from monitors.findings.evidence import Claim, Evidence, Impact, not_assessed
from monitors.findings.phrases import amount, percent
from monitors.stats.event_curve import fit_event_curve
from monitors.stats.intervals import divide, p_equal_shares
from monitors.stats.sampling import ROWS, WEIGHT
from monitors.stats.tally import Coded, tally

MISSED, CAUGHT = range(2)
_HALF_AN_EVENT, _MOST_BLANK = 0.5, 0.1


@dataclass(frozen=True)
class AtCut:
    """Each list has the baseline, then the sample, by side of the cut."""

    event: int
    """The rarer label."""
    rows: list[EventCounts]
    money: list[tuple[EventCounts, PartSizes]]
    """Weighted by the amounts. Empty unless both tables have them for the missed events."""


def count_at_cut(data: Dataset) -> AtCut | None:
    target, sides = data.target, [scored.mature for scored in data.sides]
    if target.cut_source in (None, "assumed") or any(side.score_bins is None for side in sides):
        return None
    labels = [binary_labels(side.outcomes, target, side.design.n_rows) for side in sides]
    if (rates := _baseline_rates(sides, labels[0], target.is_ranking_only)) is None:
        return None
    event = int(tally(labels[1], weights=sides[1].weights)[:UNLABELLED].argmin())
    found = AtCut(event, [], [])
    for scored, label, rate in zip(sides, labels, rates, strict=True):
        risk, design = scored.outcomes.risk, scored.design
        assert risk is not None
        codes = (target.positive_by_cut(risk) == (event == POSITIVE)).view(np.uint8)
        codes[np.isnan(risk)] = 2
        found.rows.append(EventCounts.of(Coded(codes, 3), label, rate, design, scored.side.amounts))
        if scored.side.amounts is not None and data.params.amount_column:
            is_blank = np.isnan(scored.side.numbers(data.params.amount_column).values)
            is_blank = is_blank[(codes == MISSED) & (label.codes == event)]
            if is_blank.sum() > _MOST_BLANK * len(is_blank):
                continue
            design = replace(design, weights=design.weighted(scored.side.amounts))
            found.money.append((EventCounts.of(Coded(codes, 3), label, rate, design), design.sizes))
    return found if len(found.money) == len(sides) else replace(found, money=[])


def _baseline_rates(
    sides: list[Scored], labels: Coded, is_ranking_only: bool
) -> list[np.ndarray | None] | None:
    """For each row of both tables, the baseline's share of positives at its score."""
    bins = [side.score_bins for side in sides if side.score_bins]
    table = tally(bins[0], labels, weights=sides[0].weights)[:-1, :UNLABELLED]
    if not table.sum(axis=0).all():
        return None
    if is_ranking_only:
        return [side.outcomes.probability for side in sides]
    table *= np.count_nonzero(labels.codes != UNLABELLED) / table.sum()
    # The bins of a probability are even in its log-odds.
    log_odds = np.arange(N_BINS + 1.0) - N_BINS
    rates = fit_event_curve(log_odds[:-1], table[:, POSITIVE], table.sum(axis=1)).at(log_odds)
    return [rates.take(each.codes) for each in bins]


def count_money(data: Dataset) -> EventCounts | None:
    """The sample's amounts by label."""
    scored, n_rows = data.sample, data.sample.design.n_rows
    if scored.side.amounts is None or scored.outcomes.risk is None:
        return None
    labels = binary_labels(scored.outcomes, data.target, n_rows)
    has_no_score = Coded(np.isnan(scored.outcomes.risk).view(np.uint8), 2)
    return EventCounts.of(has_no_score, labels, None, scored.design, scored.side.amounts)


def with_money(
    claims: Iterable[Claim], counted: Counted, scope: Scope, event: int
) -> Iterator[Claim]:
    """For claims whose impacts count events."""
    money = counted.of(count_money)
    for claim in claims:
        if money and isinstance(claim, Evidence) and claim.impact:
            mean = money.within(scope.sample).mean_amount(event)[0]
            claim = replace(claim, impact=claim.impact.at(mean))
        yield claim


def missed_claims(counted: Counted, scope: Scope) -> Iterator[Claim]:
    """Plain recall would blame a sound model for a safer population."""
    if (found := counted.of(count_at_cut)) is None:
        return
    target, event = counted.overview.target, found.event
    before, now = (rows.within(side) for rows, side in zip(found.rows, scope.sides, strict=True))
    if min(before.rows[MISSED], now.rows[MISSED]) < LEAST_ROWS:
        return
    assert target.scale and target.cut is not None
    rows, n = f"rows with the label {class_name(target, event)}", now.counts[MISSED, event, ROWS]
    at_cut, mean = f"At the cut of {target.scale.spell(target.cut)}", now.mean_amount(event)[MISSED]
    stated = f"{at_cut}{_recall_and_precision(before, now, event)}, and {n:,.0f} {rows} are missed"
    claim = _missed("missed_events_ratio", stated, before, now, event)
    excess = n * (1 - divide(1.0, float(claim.value)))
    impact = Impact.of_excess(excess, f"{rows} than expected are missed at the cut")
    yield replace(claim, impact=impact.at(mean))

    if (column := counted.overview.params.amount_column) and not found.money and scope.is_whole:
        reason = f"one of the tables lacks {column} for over a tenth of its missed events"
        yield not_assessed("performance", 0, reason, "missed amount", standing="can_raise")
    if not found.money or n < LEAST_ROWS:
        return
    before, now = (
        counts.within(sizes.sampling(side.parts))
        for (counts, sizes), side in zip(found.money, scope.sides, strict=True)
    )
    if all(t.labelled[MISSED, WEIGHT] and t.counts[:, event, WEIGHT].any() for t in (before, now)):
        stated = (
            f"{at_cut}, recall by {column} went from {percent(_recall(before, event))} to "
            f"{percent(_recall(now, event))}, and {amount(n * mean)} is missed"
        )
        claim = _missed("missed_amount_ratio", stated, before, now, event)
        yield replace(claim, impact=Impact(n, f"{rows} are missed at the cut").at(mean))


def _missed(measure: str, stated: str, before: EventTable, now: EventTable, event: int) -> Evidence:
    (changes, references), observed = now.change_from(before, event), now.observed(event).at(MISSED)
    change, reference = changes.at(MISSED), references.at(MISSED)
    if reference.hits:
        stated += f", {change.value:.2f} times what the baseline's rates imply for such scores"
    else:
        stated += ", where the baseline missed none"
        change = change._replace(
            value=max(observed.value * reference.n / _HALF_AN_EVENT, change.low)
        )
    p_value = p_equal_shares(observed, reference)
    return Evidence("performance", "cut", measure, *change, observed.n, stated, p_value)


def _recall(table: EventTable, event: int) -> float:
    return float(divide(table.counts[CAUGHT, event, WEIGHT], table.counts[:, event, WEIGHT].sum()))


def _recall_and_precision(before: EventTable, now: EventTable, event: int) -> str:
    if min(before.rows[CAUGHT], now.rows[CAUGHT]) < LEAST_ROWS:
        return ""
    recalls = [percent(_recall(table, event)) for table in (before, now)]
    precisions = [percent(table.observed(event).value[CAUGHT]) for table in (before, now)]
    return f", recall went from {' to '.join(recalls)} and precision from {' to '.join(precisions)}"
