"""The default limits of proxies."""

from monitors.findings.evidence import Rule

RULES = {
    "proxy_strength": Rule("above", "Correlation of a predictor with a group", watch=0.5),
    "combined_proxy_strength": Rule(
        "above", "Correlation of a group with what all predictors tell of it", watch=0.5
    ),
}
