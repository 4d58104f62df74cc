"""The few figures by which a model is followed from run to run."""

from collections import defaultdict
from collections.abc import Sequence

from monitors.findings.concerns import Traced
from monitors.result_types.run import Finding, MainMeasure, Provenance
from monitors.stats.sampling import LEAST_ROWS_TO_JUDGE


def main_measures(traced: Sequence[Traced], about: Provenance) -> list[MainMeasure]:
    """In the order of the checks. Of several columns or groups, the worst stands for all."""
    candidates = defaultdict[tuple[str, str], list[Traced]](list)
    for each in traced:
        finding, headline, names = each.finding, each.concern.headline, each.cause.names
        is_whole = not finding.segment and len(names) < 2
        # Under `calibration: relative`, the level means nothing.
        if finding.status == "not_assessed" and each.cause.kind == "calibration":
            continue
        if headline and is_whole and finding.value is not None and finding.n >= LEAST_ROWS_TO_JUDGE:
            candidates[finding.measure, headline.format(name="".join(names))].append(each)
    measures = list(about.limits)
    found = []
    for measure, name in sorted(
        (key for key in candidates if key[0] in measures),
        key=lambda key: (measures.index(key[0]), key[1]),
    ):
        bad_side = about.limits[measure].bad_side
        chosen = max(candidates[measure, name], key=lambda each: _badness(each.finding, bad_side))
        worst = chosen.finding
        figures = worst.model_dump(include={"status", "value", "low", "high"})
        figures |= zip(("first_day", "last_day"), chosen.days or (), strict=False)
        if worst.whole_value is not None:
            figures |= worst.model_dump(include={"whole_value", "since", "until"})
        found.append(MainMeasure(name=name, finding=worst.id, **figures))
    return found


def _badness(finding: Finding, bad_side: str) -> tuple[bool, bool, float]:
    value = finding.value or 0.0
    if bad_side == "either" and value:
        value = min(value, 1 / value)
    return finding.status == "fail", finding.until is None, value if bad_side == "above" else -value
