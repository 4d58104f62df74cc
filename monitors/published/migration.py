"""Bringing a monitor's stored result up to today's format. Nothing in it is dropped or changed."""

import re
from collections.abc import Mapping
from typing import Any

from monitors.findings.ids import comparison_topic, finding_id, made_unique

# Version 1 names the second group of a comparison, and a proxy's class, in the message alone.
_COMPARED = re.compile(r".* for (?P<worse>.+) against \S+ for (?P<better>.+?)(, a ratio|, with|;)")


def migrated(document: Mapping[str, Any]) -> Mapping[str, Any]:
    """Version 2 gives each finding an id. What is malformed is left for validation to name."""
    if document["format_version"] != 1:
        return document
    try:
        findings = document["findings"]
        ids = made_unique(
            finding_id(finding["check"], finding["measure"], _topic(finding, document))
            for finding in findings
        )
        findings = [{"id": id_, **finding} for id_, finding in zip(ids, findings, strict=True)]
        added = {"findings": findings}
        if "robustness" in document:
            added["robustness"] = list(map(_with_stage, document["robustness"]))
    except (KeyError, TypeError, AttributeError):
        added = {}
    return {**document, **added, "format_version": 2}


def _with_stage(test: Mapping[str, Any]) -> dict[str, Any]:
    """Version 1 holds the stage's name in the test's id, and the explainer's label in that."""
    stage = test["test_id"].removeprefix("robustness_")
    label = stage.rpartition("_" + re.sub(r"\W+", "_", test["perturbation"]["name"]).lower())[0]
    return {"stage": stage, "explainer_label": label, **test}


def _topic(finding: Mapping[str, Any], document: Mapping[str, Any]) -> str:
    subject, message = finding["subject"], finding["message"]
    if finding["measure"] == "proxy_strength":
        classes = document["provenance"]["protected_classes"]
        name = next((name for name in classes if f"proxy for {name}=" in message), "")
        return f"{name}/{subject}"
    if finding["check"] == "bias" and (compared := _COMPARED.match(message)):
        pair = [subject, compared["better"]]
        rows = {f"{r['protected_class']}={r['group']}": r for r in document["group_rates"]}
        if subject not in rows:
            return comparison_topic(subject, pair)
        name = rows[subject]["protected_class"]
        groups = [group for group, row in rows.items() if row["protected_class"] == name]
        return comparison_topic(pair[rows[subject]["is_reference"]], groups)
    return subject
