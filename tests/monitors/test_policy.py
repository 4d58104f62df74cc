"""How a status is made: facts, limits, the five rules and questions."""

import ast
import re
from dataclasses import replace
from typing import get_args

import numpy as np
import pytest

from benchmarks.crossed import FAULTS, ROLES, Book, is_failed
from benchmarks.populations import CUT, Portfolio, events, loans
from monitors import InputError
from monitors.checks import CRITERIA
from monitors.findings.evidence import EventLevel, Evidence, Timing
from monitors.findings.judge import WORST_FIRST, judge
from monitors.findings.limits import Limit, Limits
from monitors.findings.rules import LOWERINGS, Facts
from monitors.params import Params
from monitors.result_types.run import RuleName
from monitors.stats.intervals import Estimate
from tests.monitors.cases import ROOT, finding, findings, question


@pytest.fixture
def rng():
    return np.random.default_rng(21)


def failure(check, measure, value, subject="x", **more):
    ends = sorted((0.99 * value, 1.01 * value))
    return Evidence(check, subject, measure, value, *ends, 1_000, "It is so", 0.0, **more)


OVERSTATED = failure("performance", "observed_over_expected", 0.5, level=EventLevel("1", None))
DROP = failure("performance", "auc_drop_from_baseline", 0.2)
DRIFT = failure("stability", "psi", 0.5)
TRAINING = Facts(baseline_is_training=True, outputs=frozenset({"score"}))
ENDED = Timing(np.datetime64("2025-01-01").item(), np.datetime64("2025-02-01").item())
RULED = [
    (replace(DRIFT, timing=ENDED), Facts(), "ended"),
    (replace(DRIFT, timing=replace(ENDED, until=None)), Facts(), None),
    (OVERSTATED, Facts(), "prudent_side"),
    (replace(OVERSTATED, timing=replace(ENDED, until=None)), Facts(), None),
    (OVERSTATED, Facts(favourable_class="1"), None),
    (OVERSTATED, Facts(is_calibration_declared=True), None),
    (replace(OVERSTATED, level=EventLevel("1", Estimate(0.9, 0.7, 1.1))), Facts(), None),
    (replace(OVERSTATED, value=2, low=1.9, high=2.1), Facts(), None),
    (DROP, TRAINING, "training_baseline"),
    (replace(DRIFT, subject="score"), TRAINING, "training_baseline"),
    (DRIFT, TRAINING, None),
    (replace(DROP, is_past_first_periods=True), TRAINING, None),
    (failure("performance", "auc", 0.6), TRAINING, None),
    (DRIFT, Facts(not_inputs=frozenset("x")), "not_an_input"),
    (failure("bias", "selection_rate_ratio", 0.5), Facts(not_inputs=frozenset("x")), None),
    (
        failure("robustness", "score_mismatch_share", 0.9, follows_model_file=True),
        Facts(),
        "same_model",
    ),
]


@pytest.mark.parametrize(("evidence", "facts", "rule"), RULED)
def test_a_rule_names_itself_and_only_ended_holds_against_the_users_limit(evidence, facts, rule):
    def judged(given):
        found = judge([evidence], Limits(CRITERIA, given), facts)[0].finding
        return found.status_by_limits, found.status, found.rule

    assert judged({}) == ("fail", "warn" if rule else "fail", rule)
    own = judged({evidence.measure: Limit(fail=CRITERIA[evidence.measure].fail)})
    assert own == (("fail", "warn", "ended") if rule == "ended" else ("fail", "fail", None))


def test_the_docs_table_lists_the_rules_and_facts_of_the_code():
    page = (ROOT / "docs/checks.md").read_text()
    table = page.split("### What can lower or hide a finding")[1].split("\n#")[0]
    rows = re.findall(r"^\| `(\w+)` \| (Rule|Fact) ", table, re.MULTILINE)
    assert (
        [name for name, kind in rows if kind == "Rule"]
        == list(LOWERINGS)
        == list(get_args(RuleName))
    )
    assert {rule for *_, rule in RULED} == {*LOWERINGS, None}
    facts = {name for name, kind in rows if kind == "Fact"}
    assert facts <= set(Params.model_fields)
    assert {"calibration", "baseline_event_rate", "unknown_groups", "outcome_window"} <= facts


def test_only_the_judge_makes_a_ruling_or_a_finding():
    def makes_one(file):
        calls = (
            node.func
            for node in ast.walk(ast.parse(file.read_text()))
            if isinstance(node, ast.Call)
        )
        return any(getattr(call, "id", "") in ("Ruling", "Finding", "Verdict") for call in calls)

    makers = {
        file.relative_to(ROOT).as_posix()
        for file in (ROOT / "monitors").rglob("*.py")
        if makes_one(file)
    }
    assert makers == {"monitors/findings/judge.py", "monitors/findings/verdict.py"}


def by_limits(result):
    """A finding that is not listed has raised nothing."""
    return {
        f["id"]: f["status_by_limits"]
        for f in result["findings"]
        if f["status"] in ("warn", "fail")
    }


def assert_no_better(before, after, about=""):
    for id_, status in by_limits(before).items():
        now = by_limits(after).get(id_, "pass")
        assert about not in id_ or WORST_FIRST.index(now) <= WORST_FIRST.index(status), id_


@pytest.mark.parametrize("seed", range(8))
def test_a_tighter_limit_a_larger_fault_or_another_fault_never_improves_a_status(seed):
    rng = np.random.default_rng(seed)
    baseline, sample = (
        loans(rng, 4_000).assign(day=np.datetime64(first) + rng.integers(180, size=4_000))
        for first in ("2024-01-01", "2025-01-01")
    )
    start = rng.integers(150)
    is_hit = (sample.day - sample.day.min()).dt.days.between(start, start + rng.integers(30, 180))
    luck, size = rng.random(len(sample)), rng.uniform(0.3, 0.8)

    def run(size, other=0, **params):
        rows = sample.assign(
            a=sample.a + size * is_hit,
            b=sample.b.mask(is_hit & (luck < size / 4)),
            label=(luck < sample.score * (1 + size * is_hit)).astype(int),
            cards=sample.cards + other,
        )
        return Portfolio(baseline, rows).run(roles=ROLES, period="month", **params)

    first = run(size)
    assert by_limits(first)
    assert_no_better(first, run(size, other=3))
    larger = run(1.6 * size)
    for about in ("psi/a", "missing_change/b", "/observed_over_expected"):
        assert_no_better(first, larger, about)
    which = rng.choice(["watch", "fail"])
    tighter = {
        "psi": {"watch": 0.06, "fail": 0.12},
        "missing_change": {"watch": 0.02, "fail": 0.06},
        "observed_over_expected": {"watch": 1.1, "fail": 1.3},
        "auc_drop_from_baseline": {"watch": 0.02, "fail": 0.06},
    }
    assert_no_better(first, run(size, limits={m: {which: b[which]} for m, b in tighter.items()}))


@pytest.mark.parametrize("fault", FAULTS)
def test_a_gross_fault_fails_whatever_else_is_going_on(fault, rng):
    has = frozenset({"class weights", "seasons", "clients", "resampled", "weights", "young labels"})
    assert is_failed(Book(has, fault).run(rng, is_declared=True), fault)


def test_sound_circumstances_fail_with_their_questions_until_they_are_declared():
    book = Book(
        frozenset({"class weights", "seasons", "policy declines", "resampled", "young labels"})
    )
    undeclared, declared = (book.run(np.random.default_rng(1), each) for each in (False, True))
    assert (undeclared["status"], declared["status"], declared["questions"]) == ("fail", "pass", [])
    assert all(question(undeclared, name) for name in ("baseline_event_rate", "outcome_window"))


def test_a_resampled_baseline_is_weighted_back(rng):
    population, sample = loans(rng, 8_000), loans(rng, 2_000)
    baseline = population[(population.label == 1) | (population.index % 4 == 0)]
    result = Portfolio(baseline, sample).run(baseline_event_rate=0.2)
    declines = (baseline.score >= 0.3).groupby(baseline.label).mean() @ [0.8, 0.2]
    ratio = (sample.score >= 0.3).mean() / declines
    assert finding(result, measure="decision_rate_ratio")["value"] == pytest.approx(ratio, abs=1e-5)
    with pytest.raises(InputError, match="baseline_event_rate needs a label"):
        Portfolio(baseline.assign(label=np.nan), sample).run(baseline_event_rate=0.2)


@pytest.mark.parametrize(
    ("cut", "knocked_out", "failing"),
    [
        (0.3, 0.1, []),
        (0.3, 0.3, ["overrides to 1"]),
        (0.3, 0, ["overrides to 1"]),
        (0.17, 0.1, ["decisions"]),
    ],
)
def test_overrides_are_held_against_the_baselines(cut, knocked_out, failing, rng):
    def log(cut, knocked_out):
        rows = loans(rng, 10_000).rename(columns={"score": "p"})
        return rows.assign(score=(rows.p >= cut) | events(rng, 0 * rows.p + knocked_out))

    portfolio = Portfolio(log(0.3, 0.1), log(cut, knocked_out), CUT | {"probability_column": "p"})
    raised = [f for f in portfolio.run()["findings"] if f["status"] in ("warn", "fail")]
    assert [f["subject"] for f in raised if "override" in f["measure"]] == failing


def test_a_column_that_dies_for_three_clients_does_not_widen_its_own_interval(rng):
    def rows():
        client = rng.integers(40, size=10_000)
        return loans(rng, 10_000).assign(client=client, income=client + rng.normal(size=10_000))

    baseline, sample = rows(), rows()
    sample.loc[sample.client < 3, "income"] = np.nan
    found = finding(Portfolio(baseline, sample).run(roles=ROLES), measure="missing_change")
    assert (found["status"], found["n"] > 5_000) == ("warn", True)


def test_a_sample_that_repeats_the_baseline_warns_unless_chance_would_repeat_it(rng):
    baseline, fresh = loans(rng, 3_000), loans(rng, 3_000)
    sample = fresh.where(fresh.index.to_series() >= 900, baseline, axis=0)
    found = finding(Portfolio(baseline, sample).run(), measure="baseline_overlap_share")
    assert (found["status"], found["value"]) == ("warn", pytest.approx(0.3, abs=0.03))
    coarse = (rows[["cards", "channel", "region", "score", "label"]] for rows in (baseline, fresh))
    assert not findings(Portfolio(*coarse).run(), measure="baseline_overlap_share")


def test_points_are_held_to_the_baselines_odds_or_cannot_pass(rng):
    def points(rows):
        return rows.assign(score=(600 - 40 * np.log(rows.score / (1 - rows.score))).round())

    baseline, sample = points(loans(rng, 8_000)), points(loans(rng, 8_000))
    params = CUT | {"decision_threshold": 630, "high_score_means": 0}
    unlabelled = Portfolio(baseline.assign(label=np.nan), sample, params).run()
    assert unlabelled["performance_status"] == "inconclusive"
    sample.loc[:999, "channel"] = "partner"
    sample.loc[:999, "label"] = baseline.label[:1_000]
    result = Portfolio(baseline, sample, params).run(segments=["channel"])
    assert findings(result, check="performance", segment="channel=partner", status="fail")
