"""What a fault in the data means to a reader."""

from dataclasses import replace

from monitors.checks.stability.concerns import SHIFTED_SCORES
from monitors.findings.concerns import Concern


def _fault(title: str, next_step: str, cause: str = "column") -> Concern:
    return Concern(cause, title, next_step, is_specific=True, is_silent_when_sound=True)


CONCERNS = {
    "missing_change": replace(
        _fault(
            "The share of missing values in {name} has changed",
            "Ask the data's owner about the source of {name}, and check how the model scores a "
            "missing value.",
        ),
        by_direction={"up": "{name} is missing more often", "down": "{name} is missing less often"},
    ),
    "unseen_share": _fault(
        "{name} has levels that the baseline lacks",
        "Check how the model scores the new levels. Map them to known ones, or retrain.",
    ),
    "respelt_share": _fault(
        "Levels of {name} are spelt in a new way",
        "Restore the spelling before scoring, since the model takes these for unknown levels.",
    ),
    "out_of_range_share": replace(
        _fault(
            "{name} has values outside the baseline's range",
            "Check the units and the source of {name}. The model was not built on such values.",
        ),
        of_score=replace(SHIFTED_SCORES, is_silent_when_sound=True),
    ),
    "infinite_share": _fault(
        "{name} has infinite values", "Look for a division by zero where {name} is computed."
    ),
    "stray_share": _fault(
        "{name} has words among its numbers",
        "Find out what the words stand for, and how the model reads them.",
    ),
    "repeated_identifier_share": _fault(
        "Some rows are there twice", "Remove the copies from the extract, and run again.", "copies"
    ),
    "baseline_overlap_share": _fault(
        "The sample repeats the baseline's rows",
        "Check that the sample is this period's extract. A table always passes against itself.",
        "overlap",
    ),
    "stray_date_share": _fault(
        "A few dates in {name} are far from all the others",
        "Look for a mistyped year or a placeholder. Until then, those rows count as undated.",
    ),
    "left_out_share": _fault(
        "Rows without {name} are left out of tests",
        "Find out why {name} is missing. If those rows differ from the rest, the tests miss it.",
    ),
}
