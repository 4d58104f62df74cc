"""The default limits of stability."""

from math import inf

from monitors.findings.evidence import Rule

RULES = {
    "psi": Rule(
        "above", "Stability index over the fine buckets", watch=0.1, fail=0.2, span=(0, inf)
    ),
}
