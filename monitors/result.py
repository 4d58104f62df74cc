"""Joining the sections into the one result."""

from collections.abc import Sequence
from dataclasses import asdict
from functools import cache
from importlib.metadata import version
from platform import python_version
from typing import Any

from monitors.checks.layout import STABILITY_DIGITS, rounded
from monitors.counting.overview import Overview
from monitors.findings import judge
from monitors.findings.evidence import Section
from monitors.findings.limits import RULES, rule_for
from monitors.job import Job
from riskmon_core.version import VERSION

FORMAT_VERSION = 1
LIBRARIES = ("numpy", "pandas", "scipy", "statsmodels", "aequitas", "pyarrow")
# What ModelOp's stock threshold table reads. A key that no test gave gets ModelOp's sentinel.
SENTINELS = dict.fromkeys(
    (
        *("auc", "CSI_maxCSIValue", "Bias_maxPPRDisparityValue", "Bias_minPPRDisparityValue"),
        "DataDrift_maxKolmogorov-SmirnovPValue",
        "ConceptDrift_maxKolmogorov-SmirnovPValueValue",
        *("dw_statistic", "ks_p_value", "ad_p_value", "cvm_p_value"),
        *("breusch_pagan_f_p_value", "engle_lm_p_value", "Homoscedasticity_minLjungBoxQPValue"),
        *("Linearity_minPearsonCorrelationValue", "Multicollinearity_maxVIFValue"),
    ),
    -99,
) | {"r2_score": 99}


def assemble(
    job: Job, overview: Overview, sections: Sequence[Section], *, has_model: bool
) -> dict[str, Any]:
    entries: dict[str, Any] = {}
    errors, provenance = list[str](), _provenance(job, overview)
    for section in sections:
        own = dict(section.entries)
        errors += own.pop("executionErrors", [])
        for key, value in own.pop("provenance", {}).items():
            provenance[key] = provenance[key] | value if key in provenance else value
        entries |= own
    findings = judge.judge([claim for own in sections for claim in own.claims], job.params.limits)
    needed = ["stability", "performance", "bias", *(["robustness"] if has_model else [])]
    status = judge.overall_status(findings, needed)
    return {
        # ModelOp draws the result in its order, and puts the graphs first.
        **{key: graph for key, graph in entries.items() if "_over_time" in key},
        "status": "warn" if errors and status == "pass" else status,
        "status_counts": {
            word: sum(finding.status == word for finding in findings) for word in judge.WORST_FIRST
        },
        **{
            f"{check}_status": judge.check_status(findings, check) or "not_applicable"
            for check in judge.CHECKS
        },
        "findings": [_flat(finding) for finding in findings],
        **dict(job.metadata),
        **_days(overview),
        **entries,
        **{key: sentinel for key, sentinel in SENTINELS.items() if key not in entries},
        "num_PII_violations": -99,
        "executionErrors": errors,
        "executionErrorsCount": len(errors),
        "provenance": provenance,
        "format_version": FORMAT_VERSION,
    }


def _days(overview: Overview) -> dict[str, Any]:
    if not overview.days:
        return {}
    counts = zip(overview.days, overview.rows_by_day, overview.labelled_by_day, strict=True)
    return {
        "firstPredictionDate": overview.days[0],
        "lastPredictionDate": overview.days[-1],
        "rows_by_day": [
            {"day": day, "rows": int(rows), "labelled": int(labelled)}
            for day, rows, labelled in counts
        ],
    }


def _flat(finding: judge.Finding) -> dict[str, Any]:
    own = vars(finding)
    return {
        **{key: own[key] for key in ("check", "subject", "measure", "status")},
        **{key: rounded(own[key], STABILITY_DIGITS) for key in ("value", "low", "high", "limit")},
        "n": finding.n,
        "message": finding.message,
    }


def _provenance(job: Job, overview: Overview) -> dict[str, Any]:
    target = overview.target

    def class_at(position: int | None) -> str | None:
        return None if position is None else target.classes[position]

    return {
        "model_name": job.model_name,
        "task": target.task,
        "classes": list(target.classes),
        "positive_class": class_at(target.positive),
        "favourable_class": class_at(target.favourable),
        "decision_threshold": rounded(target.cut, STABILITY_DIGITS),
        "decision_threshold_source": target.cut_source,
        "baseline": {"effective_rows": round(overview.baseline.effective)},
        "sample": {"effective_rows": round(overview.sample.effective)},
        "roles": {field.name: field.role for field in overview.roles.fields},
        "protected_classes": list(overview.groups),
        "parameters": job.params.model_dump(mode="json", exclude_unset=True, by_alias=True),
        "limits": {
            measure: asdict(rule_for(measure, None, job.params.limits)) for measure in RULES
        },
        "versions": dict(_versions()),
    }


@cache
def _versions() -> dict[str, str]:
    libraries = {name: version(name) for name in LIBRARIES}
    return {"riskmon": VERSION, "python": python_version(), **libraries}
