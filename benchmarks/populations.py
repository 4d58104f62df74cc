"""Seeded portfolios whose truth is known: sound ones of many shapes, and one for each fault."""

from dataclasses import dataclass, field
from functools import cache, partial

import numpy as np
import pandas as pd
from scipy.special import expit, logit

import monitors
from benchmarks.portfolio import RACES, SEXES, pick

FEATURES = ["a", "b", "c", "d"]
ROLES = {
    "label": {"role": "label"},
    "score": {"role": "score"},
    "account": {"role": "identifier"},
    "weight": {"role": "weight"},
    "p": {"role": "non_predictor"},
    "sex": {"role": "non_predictor", "protectedClass": True},
    "race": {"role": "non_predictor", "protectedClass": True},
}
CUT = {"decision_threshold": 0.3, "favourable_label": 0}
NO_CUT, GOOD = {"favourable_label": 0}, {"favourable_label": "good"}
RARE, RARE_CUT = -6.0, CUT | {"decision_threshold": 0.02}


@dataclass(frozen=True)
class Portfolio:
    baseline: pd.DataFrame
    sample: pd.DataFrame
    params: dict = field(default_factory=lambda: CUT)

    def run(self, model=None, roles=None, **params):
        roles = ROLES | (roles or {})
        fields = [{"name": name, **roles.get(name, {})} for name in self.sample]
        tables = self.baseline, self.sample
        result = monitors.run(*tables, {"fields": fields}, model, self.params | params, workers=1)
        assert not result["executionErrors"], result["executionErrors"]
        return result


def applicants(rng, rows):
    frame = pd.DataFrame(rng.normal(size=(rows, len(FEATURES))), columns=FEATURES)
    return frame.assign(
        income=rng.lognormal(8, 1, rows).round(2),
        cards=rng.poisson(3, rows),
        channel=pick(rng, rows, {"branch": 5, "web": 4, "broker": 1}),
        region=pick(rng, rows, {f"region {i}": 1 / i for i in range(1, 13)}),
        sex=pick(rng, rows, SEXES),
        race=pick(rng, rows, RACES),
    )


def with_outcomes(rng, frame, intercept=-1.85, slope=0.7):
    """The score is the true probability. By default 20% of the rows are events."""
    score = expit(intercept + slope * frame[FEATURES].sum(axis=1))
    return frame.assign(score=score, label=events(rng, score))


def events(rng, probability):
    return (rng.random(len(probability)) < probability).astype(int)


def loans(rng, rows, **model):
    return with_outcomes(rng, applicants(rng, rows), **model)


def rare_loans(rng, rows):
    return loans(rng, rows, intercept=RARE, slope=0.6)


def skewed(rng, rows):
    def mostly_zero(share):
        return np.where(rng.random(rows) < share, rng.lognormal(6, 2, rows).round(), 0)

    return loans(rng, rows).assign(
        gain=mostly_zero(0.08),
        loss=mostly_zero(0.01),
        balance=rng.pareto(1.1, rows).round(1),
        bankrupt=np.where(rng.random(rows) < 0.005, "Y", "N"),
        months=np.where(rng.random(rows) < 0.1, np.nan, rng.integers(0, 120, rows)),
        employer=(rng.zipf(1.5, rows) % 300).astype(str),
    )


def panel(rng, rows, months=12):
    """Each account keeps its outcome, and its features barely move."""
    accounts = loans(rng, rows // months + 1).rename_axis("account").reset_index()
    frame = accounts.loc[accounts.index.repeat(months)][:rows].reset_index(drop=True)
    frame[FEATURES] += 0.05 * rng.normal(size=(rows, len(FEATURES)))
    return with_outcomes(rng, frame).assign(label=frame.label)


def survey(rng, rows):
    """Risky applicants and events are oversampled, and uneven weights undo that."""
    frame = loans(rng, 12 * rows)
    chance = expit(-2.8 + 0.7 * frame.a + frame.label + 0.5 * rng.normal(size=len(frame)))
    return frame.assign(weight=1 / chance)[rng.random(len(frame)) < chance][:rows]


def small_groups(rng, rows):
    return loans(rng, rows).assign(race=pick(rng, rows, {f"group {i}": 1 for i in range(40)}))


def claims(rng, rows, market=1.0):
    frame = applicants(rng, rows)
    score = np.exp(7 + 0.3 * frame[FEATURES].sum(axis=1))
    return frame.assign(score=score, label=market * score * rng.gamma(2, 0.5, rows))


def decisions(rng, rows):
    """Only the predicted class is logged. About 5% of the rows are events."""
    frame = loans(rng, rows, intercept=-3.7)
    return frame.assign(score=(frame.score >= 0.1).astype(int))


def three_classes(rng, rows):
    """The third, fraud, is 3% of the rows."""
    frame, names = applicants(rng, rows), np.array(["good", "late", "fraud"])
    margins = np.column_stack([2 * frame.a, -1 - 2 * frame.a, 4 * frame.b - 7])
    outcomes = (margins + rng.gumbel(size=margins.shape)).argmax(axis=1)
    return frame.assign(score=names[margins.argmax(axis=1)], label=names[outcomes])


def sound(draw, params, rng, rows):
    return Portfolio(draw(rng, max(rows, 10_000)), draw(rng, rows), params)


SOUND = {
    "20% events": partial(sound, loans, CUT),
    "0.5% events": partial(sound, rare_loans, RARE_CUT),
    "Skewed and mostly zero columns": partial(sound, skewed, CUT),
    "A monthly panel": partial(sound, panel, CUT),
    "Survey weights": partial(sound, survey, CUT),
    "40 small groups": partial(sound, small_groups, CUT),
    "A regression": partial(sound, claims, {}),
    "Decisions only": partial(sound, decisions, NO_CUT),
    "Three classes": partial(sound, three_classes, GOOD),
}
PUBLIC = {
    "Adult": ("adult.csv", {"sex": "sex", "race": "race"}),
    "Taiwan": ("taiwan_credit_default.csv", {"SEX": "sex", "MARRIAGE": "race"}),
}


@cache
def _held_out(folder, name, seed):
    """The half of a public table that its model has not seen."""
    from sklearn.ensemble import HistGradientBoostingClassifier

    file, protected = PUBLIC[name]
    table = pd.read_csv(folder / file).rename(columns=protected).sample(frac=1, random_state=seed)
    label = table.pop(table.columns[-1])
    label = (label == label.value_counts().idxmin()).astype(int)
    features = table.drop(columns=["sex", "race"])
    features = features.astype(dict.fromkeys(features.select_dtypes(object), "category"))
    half = len(table) // 2
    model = HistGradientBoostingClassifier(max_leaf_nodes=8, early_stopping=True, random_state=seed)
    model.fit(features[:half], label[:half])
    return table[half:].assign(label=label[half:], score=model.predict_proba(features[half:])[:, 1])


def public(folder, name, rng, rows):
    table = _held_out(folder, name, int(rng.integers(5))).sample(frac=1, random_state=rng)
    table = table.assign(**{name: rng.permutation(table[name]) for name in ("sex", "race")})
    half = len(table) // 2
    return Portfolio(table[:half], table[half : half + rows])


def _changed(change, draw=loans, params=CUT):
    return lambda rng, rows: Portfolio(
        draw(rng, max(rows, 10_000)), change(rng, draw(rng, rows)), params
    )


def _both(change, params=CUT):
    return lambda rng, rows: Portfolio(*(change(rng, loans(rng, rows)) for _ in "bs"), params)


def _column(name, change, draw=loans):
    return _changed(lambda rng, rows: rows.assign(**{name: change(rng, rows[name])}), draw)


def _some(rng, values, share):
    return rng.random(len(values)) < share


def riskier(rng, rows, log_odds):
    """Truly so: the score follows, and stays right."""
    return with_outcomes(
        rng, rows.assign(**{name: rows[name] + log_odds / 2.8 for name in FEATURES})
    )


def rescored(rows, shift=0.0, slope=1.0):
    return rows.assign(score=expit(shift + slope * logit(rows.score)))


def _correlated(rng, rows):
    frame = applicants(rng, rows)
    return with_outcomes(rng, frame.assign(b=0.7 * frame.a + 0.51**0.5 * frame.b))


def _logged(cut):
    return lambda rng, rows: rows.assign(p=rows.score, score=(rows.score >= cut).astype(int))


def _noisy_labels(rng, rows):
    return rows.assign(
        label=np.where(_some(rng, rows, 0.55), rng.permutation(rows.label), rows.label)
    )


def _more_events(rng, rows):
    return rows.assign(label=rows.label | _some(rng, rows, 0.05))


def _fraud_unseen(rng, rows):
    """It is predicted as often as ever, but for the wrong rows."""
    is_flagged = rows.score == "fraud"
    others = rows.score.mask(is_flagged, "good")
    return rows.assign(score=others.mask(rng.permutation(is_flagged), "fraud"))


def _proxies(rng, rows):
    signal = 0.7 * (rows.sex == "Female")
    return rows.assign(**{f"z{i}": rng.normal(size=len(rows)) + signal for i in range(8)})


# Each fault: the portfolio, its rows, and the measure and subject of the finding that names it.
FAULTS = {
    "A shift of 0.7 deviations": (_column("a", lambda _, a: a + 0.7), 2_000, "psi", "a"),
    "A doubled spread": (_column("a", lambda _, a: 2 * a), 2_000, "psi", "a"),
    "Replaced levels": (_column("region", lambda _, r: "new " + r), 2_000, "psi", "region"),
    "30% new nulls": (
        _column("a", lambda rng, a: a.mask(_some(rng, a, 0.3))),
        2_000,
        "missing_change",
        "a",
    ),
    "3% of amounts in cents": (
        _column("income", lambda rng, x: x.mask(_some(rng, x, 0.03), 100 * x)),
        5_000,
        "tail_ratio",
        "income",
    ),
    "5% of a column set to a default": (
        _column("income", lambda rng, x: x.mask(_some(rng, x, 0.05), 3_000.0)),
        2_000,
        "spike_ratio",
        "income",
    ),
    "A 0.5% flag stops arriving": (
        _column("bankrupt", lambda _, x: "N", skewed),
        5_000,
        "vanished_ratio",
        "bankrupt",
    ),
    "A 92% zero column changes its unit": (
        _column("gain", lambda _, x: x / 100, skewed),
        2_000,
        "other_values_psi",
        "gain",
    ),
    "A bad join of two correlated columns": (
        _column("b", lambda rng, b: rng.permutation(b), _correlated),
        2_000,
        "correlation_change",
        "a & b",
    ),
    "Twice the declines": (
        _changed(lambda rng, rows: riskier(rng, rows, 0.9)),
        2_000,
        "decision_rate_ratio",
        "decisions",
    ),
    "Production cuts at 0.2, not 0.3": (
        _both(_logged(0.2), CUT | {"probability_column": "p"}),
        2_000,
        "override_share",
        "decisions",
    ),
    "An AUC 0.17 under the baseline's": (
        _changed(_noisy_labels),
        2_000,
        "auc_drop_from_baseline",
        "auc",
    ),
    "Three times the rare events predicted": (
        _changed(
            lambda rng, rows: rows.assign(label=events(rng, 3 * rows.score)), rare_loans, RARE_CUT
        ),
        5_000,
        "observed_over_expected",
        "calibration",
    ),
    "Twice the events behind the same decisions": (
        _changed(_more_events, decisions, NO_CUT),
        2_000,
        "label_share_ratio",
        "label 1",
    ),
    "A 3% class is no longer found": (
        _changed(_fraud_unseen, three_classes, GOOD),
        2_000,
        "recall_drop_from_baseline",
        "label fraud",
    ),
    "Log-odds twice too extreme": (
        _changed(lambda _, rows: rescored(rows, 1, 2)),
        2_000,
        "calibration_slope",
        "calibration",
    ),
    "Claims 15% above the predictions": (
        _changed(lambda _, rows: rows.assign(label=1.15 * rows.label), claims, {}),
        5_000,
        "actual_over_predicted",
        "calibration",
    ),
    "A 10% channel scored 1 too low in log-odds": (
        _changed(lambda _, rows: rescored(rows, -1.0 * (rows.channel == "broker"))),
        10_000,
        "slice_observed_over_expected",
        "channel=broker",
    ),
    "An approval ratio of 0.6": (
        _both(lambda rng, rows: riskier(rng, rows, 1.2 * (rows.sex == "Female"))),
        2_000,
        "selection_rate_ratio",
        "sex=Female",
    ),
    "A group scored 0.7 too high in log-odds": (
        _both(lambda _, rows: rescored(rows, 0.7 * (rows.sex == "Female"))),
        10_000,
        "group_observed_over_expected",
        "sex=Female",
    ),
    "Eight weak proxies": (_both(_proxies), 2_000, "combined_proxy_strength", "sex"),
}
SURELY_FAIL = (
    *("A shift of 0.7 deviations", "A doubled spread", "Replaced levels", "30% new nulls"),
    *("Production cuts at 0.2, not 0.3", "An AUC 0.17 under the baseline's"),
    *("Three times the rare events predicted", "An approval ratio of 0.6"),
)
"""The others have only a watch limit, or lie between the two limits."""
