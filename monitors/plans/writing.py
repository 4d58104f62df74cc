"""A first plan as YAML, with each guess and each open question beside the line that settles it."""

import textwrap
from collections.abc import Iterator, Mapping
from typing import Any

import yaml

from monitors.plan_file import PLAN_KEYS
from monitors.request import Prepared
from monitors.result_types.run import Question, RunResult


def plan_text(given: Mapping[str, Any], prepared: Prepared, run: RunResult) -> str:
    """`given` holds the plan's keys, and `run` is a trial of it."""
    # The lists answer the question about the columns that were set aside.
    asked = {q.parameter: q for q in (*_usual_questions(given, run), *run.questions)}
    questions = [q for q in asked.values() if q.parameter not in (*given, "ignore")]
    lines = [_entry("name", given["name"]), "# owner: Retail credit risk", "# tier: 1", ""]
    if given["baseline"] == given["sample"]:
        lines += _comment("Both tables are the same rows. Choose each one's, as in:")
        lines += ["# baseline: {path: loans.csv, where: {use: dev}}"]
    lines += [_entry(key, given[key]) for key in ("baseline", "sample")]
    named = ("model", "schema", "label", "positive_label", "score", "protected", "date", "weight")
    lines += [_entry(key, given[key]) for key in named if key in given]
    if "schema" not in given:
        lines += _roles(given, prepared, run)
    lines += _asking([q for q in questions if q.parameter in PLAN_KEYS], "")
    params = yaml.safe_dump(given.get("params", {}), allow_unicode=True, sort_keys=False)
    lines += ["", "params:"]
    lines += textwrap.indent(params, "  ").splitlines() if "params" in given else []
    lines += _asking([q for q in questions if q.parameter not in PLAN_KEYS], "  ")
    lines += ["", _entry("results", given["results"], "a result and a report for each run")]
    fail_on = _entry("fail_on", given.get("fail_on", "fail"), "exit with 1 from this status")
    return "\n".join([*lines, fail_on if "fail_on" in given else f"# {fail_on}", ""])


def _roles(given: Mapping[str, Any], prepared: Prepared, run: RunResult) -> Iterator[str]:
    roles, aside = run.provenance.roles, prepared.job.set_aside or {}
    for name, role in roles.items():
        if role == "prediction_date" and "date" not in given:
            yield _entry("date", name, "guessed: the day on which each row was scored")
        elif role == "label" and name in prepared.guesses:
            yield from _comment(prepared.guesses[name])
    predictors = [name for name, role in roles.items() if role == "predictor"]
    ignored = dict.fromkeys(given.get("ignore", ()), "")
    yield ""
    if "model" in given and "predictors" not in given:
        yield from _comment(f"The predictors are the model's inputs: {', '.join(predictors)}.")
    elif predictors:
        guessed = "predictors" not in given
        yield "predictors:" + ("  # guessed: keep the model's inputs alone" if guessed else "")
        for name in predictors:
            is_code = name in prepared.guesses
            yield _item(name, "its numbers are taken for categories" if is_code else "")
        ignored |= {name: guess.reason for name, guess in aside.items()}
    if ignored:
        yield "ignore:  # move any that the model reads to predictors"
        yield from (_item(name, reason) for name, reason in ignored.items())


def _usual_questions(given: Mapping[str, Any], run: RunResult) -> Iterator[Question]:
    """What every plan should settle, even where no finding hangs on it yet."""
    about, roles = run.provenance, run.provenance.roles.values()
    has_groups, is_dated = bool(about.protected_classes), "prediction_date" in roles
    other = next((name for name in about.classes if name != about.positive_class), "0")
    usual = (
        ("protected: [sex]", not has_groups and "schema" not in given,
         "Which columns are protected classes? Without one, fairness is not tested."),
        ("date: scored_on", not is_dated,
         "Which column dates the rows? --as-of needs it to leave out later ones."),
        (f"decision_threshold: {about.decision_threshold}",
         about.decision_threshold_source in ("assumed", "logged decisions"),
         f"What is the cut-off? This one comes from: {about.decision_threshold_source}."),
        (f"favourable_label: {other if other.isdigit() else _inline(other)}",
         about.task == "binary" and has_groups and about.favourable_class is None,
         "Which prediction would a person want? Until you say, both are judged."),
        ("outcome_window: 12m", is_dated and "label" in roles and run.maturity is None,
         "How long does an outcome take to show? Until you say, every label counts as final."),
    )  # fmt: skip
    for line, is_open, text in usual:
        if is_open:
            yield Question(parameter=line.partition(":")[0], text=text, line=line)


def _asking(questions: list[Question], indent: str) -> Iterator[str]:
    for question in questions:
        yield from (indent + line for line in _comment(question.text))
        yield from (f"{indent}# {line}" for line in question.line.splitlines())


def _comment(text: str) -> list[str]:
    printable = "".join(sign if sign.isprintable() else " " for sign in text)
    return [f"# {line}" for line in textwrap.wrap(printable, 96)]


def _entry(key: str, value: object, comment: str = "") -> str:
    return f"{key}: {_inline(value)}" + (f"  # {comment}" if comment else "")


def _item(name: str, comment: str) -> str:
    return f"  - {_inline(name)}" + (f"  # {comment}" if comment else "")


def _inline(value: object) -> str:
    """Inside a list, since YAML closes a document that is a bare value with a line of dots."""
    options = {"default_flow_style": True, "allow_unicode": True, "sort_keys": False}
    return yaml.safe_dump([value], width=1 << 20, **options).strip()[1:-1]  # type: ignore[call-overload]
