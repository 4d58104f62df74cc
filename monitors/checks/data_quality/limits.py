"""The default limits of data quality."""

from monitors.findings.evidence import Criterion

CRITERIA = {
    "missing_change": Criterion(
        "above", "Change in the share of missing values", watch=0.05, fail=0.1
    ),
    "unseen_share": Criterion(
        "above", "Share of new levels, over the expected", watch=0.01, fail=0.1
    ),
    "respelt_share": Criterion("above", "Share of known levels in a new spelling", watch=0.0),
    "out_of_range_share": Criterion("above", "Share outside the baseline's range", watch=0.02),
    "infinite_share": Criterion("above", "Share of infinite values", watch=0.0),
    "stray_share": Criterion("above", "Share of words in a numerical column", watch=0.0),
    "repeated_identifier_share": Criterion(
        "above", "Share of rows that are there twice", watch=0.0
    ),
    "baseline_overlap_share": Criterion(
        "above", "Share of rows that the baseline holds too", watch=0.1
    ),
    "stray_date_share": Criterion("above", "Share of dates far from all the others", watch=0.0),
    "left_out_share": Criterion("above", "Share of rows that a test had to leave out", watch=0.05),
}
