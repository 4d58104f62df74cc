"""Bringing a stored result up to today's format. Nothing in it is dropped or changed."""

import re
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from pydantic import ValidationError

from monitors.checks import CONCERNS
from monitors.findings.concerns import trace
from monitors.findings.evidence import Cause
from monitors.findings.ids import comparison_topic, finding_id, issue_id, made_unique
from monitors.findings.issues import gather
from monitors.findings.main_measures import main_measures
from monitors.result_types.run import FORMAT_VERSION, Finding, Provenance
from monitors.result_types.study import ExperimentResult

Stored = Mapping[str, Any]

# Version 1 says these in the message alone. Its wording is final, so they can be read from there.
_COMPARED = re.compile(r".* for (?P<worse>.+) against \S+ for (?P<better>.+?)(, a ratio|, with|;)")
_UNSTABLE = re.compile(r".*, (?P<explainer>.+)'s explanations move .* and \S+ for (?P<better>.+?);")
_LEFT_OUT = re.compile(r".* rows (of the (?P<table>\w+) )?have no .* left out of (?P<tests>.+?);")
# Versions 1 and 2 say there too why a failure only warns.
_LOWERED = re.compile(r"; that is (past the limit|below the minimum) of \S+, but (?P<reason>.*)")
_RULES = {
    "it has ended": "ended",
    "the model ignores this column": "not_an_input",
    "not known to be a predictor": "not_an_input",
    "still the model behind them": "same_model",
}


def migrated(document: Stored) -> Stored:
    """What is malformed is left as it is, for validation to name."""
    if (version := document["format_version"]) not in (1, 2):
        return document
    new = {**document, "format_version": FORMAT_VERSION}
    with suppress(KeyError, TypeError, AttributeError, ValidationError):
        new["status_before_acceptance"] = document["status"]
        new["findings"] = list(map(_with_rule, document["findings"]))
        if version == 1:
            _add_ids_and_issues(new)
            return new
        new |= _with_issue_ids(document, "issues", "resolved_issues")
        if previous := document.get("previous"):
            carried = _with_issue_ids(previous, "inconclusive_issues", "untested_issues")
            new["previous"] = previous | carried
        if "segments" in document:
            new["segments"] = [
                segment | {"main_findings": list(map(_with_rule, segment["main_findings"]))}
                for segment in document["segments"]
            ]
    return new


def _with_issue_ids(part: Stored, *keys: str) -> dict[str, Any]:
    return {
        key: [
            {"id": issue_id(issue["cause"], issue["names"]), "accepted": None, **issue}
            for issue in part[key]
        ]
        for key in keys
        if key in part
    }


def _with_rule(finding: Stored) -> dict[str, Any]:
    """A failure that was lowered for a reason which is no rule today has none."""
    lowered = _LOWERED.search(finding["message"]) if finding["status"] == "warn" else None
    rules = (rule for words, rule in _RULES.items() if lowered and words in lowered["reason"])
    by_limits = "fail" if lowered else finding["status"]
    return {"status_by_limits": by_limits, "rule": next(rules, None), **finding}


def _add_ids_and_issues(document: dict[str, Any]) -> None:
    findings, questions = document["findings"], _Questions(document)
    ids = made_unique(
        finding_id(finding["check"], finding["measure"], questions.topic(finding))
        for finding in findings
    )
    document["findings"] = [{"id": id_, **old} for id_, old in zip(ids, findings, strict=True)]
    if "robustness" in document:
        document["robustness"] = list(map(_with_stage, document["robustness"]))
    about = Provenance.model_validate(document["provenance"])
    traced = [
        trace(Finding.model_validate(finding), CONCERNS, about, questions.cause(finding))
        for finding in document["findings"]
    ]
    document |= {"issues": gather(traced, about), "main_measures": main_measures(traced, about)}


def _with_stage(test: Stored) -> dict[str, Any]:
    """Version 1 holds the stage's name in the test's id, and the explainer's label in that."""
    stage = test["test_id"].removeprefix("robustness_")
    label = _explainer_label(stage, test["perturbation"]["name"])
    return {"stage": stage, "explainer_label": label, **test}


def with_explainer_labels(result: ExperimentResult) -> ExperimentResult:
    """The first release holds them in the stages' names alone."""
    stages = dict(result.stages)
    for name, stage in result.stages.items():
        label = stage.explainer_label or _explainer_label(name, stage.perturbation.name)
        stages[name] = stage.model_copy(update={"explainer_label": label})
    return result.model_copy(update={"stages": stages})


def _explainer_label(stage: str, perturbation: str) -> str:
    return stage.rpartition("_" + re.sub(r"\W+", "_", perturbation).lower())[0]


class _Questions:
    """What each finding of version 1 asks, as a run of today would name it."""

    def __init__(self, document: Stored) -> None:
        about = document.get("provenance", {})
        self.columns = sorted(about.get("roles", ()), key=len, reverse=True)
        self.classes = about.get("protected_classes", ())
        rates = document.get("group_rates", ())
        self.rates = {f"{row['protected_class']}={row['group']}": row for row in rates}
        self.n_comparisons = Counter(
            group for finding in document["findings"] for group in _compared(finding)
        )

    def topic(self, finding: Stored) -> str:
        subject, message, measure = finding["subject"], finding["message"], finding["measure"]
        if measure == "proxy_strength":
            return f"{self._proxied(finding)}/{subject}"
        if measure == "segment_excess_error":
            return self._column(subject)
        if measure == "left_out_share" and (found := _LEFT_OUT.match(message)):
            is_weight = found["tests"] == "every test"
            return f"{subject}/{(found['table'] or 'sample') if is_weight else found['tests']}"
        if measure == "group_instability_gap" and (found := _UNSTABLE.match(message)):
            return f"{found['explainer']}/" + comparison_topic(subject, [subject, found["better"]])
        if pair := _compared(finding):
            # The reference is in every comparison of its class, and the other group is the topic.
            group = min(pair, key=self.n_comparisons.__getitem__)
            classes = self._classes(subject)
            groups = [name for name in self.n_comparisons if self._classes(name) == classes]
            return comparison_topic(group, groups)
        return subject

    def cause(self, finding: Stored) -> Cause | None:
        subject, measure = finding["subject"], finding["measure"]
        if measure == "proxy_strength":
            return Cause("protected_class", (self._proxied(finding),))
        if measure == "segment_excess_error":
            return Cause("column", (self._column(subject),))
        if measure == "group_instability_gap" or finding["check"] == "bias":
            return (
                Cause("protected_class", classes) if (classes := self._classes(subject)) else None
            )
        return None

    def _proxied(self, finding: Stored) -> str:
        return next((n for n in self.classes if f"proxy for {n}=" in finding["message"]), "")

    def _column(self, subject: str) -> str:
        return next((name for name in self.columns if subject.startswith(f"{name}=")), subject)

    def _classes(self, group: str) -> tuple[str, ...]:
        if group in self.rates:
            return (self.rates[group]["protected_class"],)
        return tuple(name for name in self.classes if f" & {name}=" in f" & {group}")


def _compared(finding: Stored) -> list[str]:
    found = _COMPARED.match(finding["message"]) if finding["check"] == "bias" else None
    return [finding["subject"], found["better"]] if found else []
