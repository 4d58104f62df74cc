"""The default limits of proxies."""

from monitors.findings.evidence import Criterion

CRITERIA = {
    "proxy_strength": Criterion("above", "Correlation of a predictor with a group", watch=0.5),
    "combined_proxy_strength": Criterion(
        "above", "Correlation of a group with what all predictors tell of it", watch=0.5
    ),
}
