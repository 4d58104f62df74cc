"""Default limits for the audits of the explanations."""

from monitors.findings.evidence import Rule

EXPLANATION_RULES: dict[str, Rule] = {}
