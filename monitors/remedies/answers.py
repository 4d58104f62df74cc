"""From the figures on the report's rows to a verdict and a sentence."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from monitors.checks.challenger.result import interval_of
from monitors.remedies.fairer import Shortfall
from monitors.remedies.result import Candidate, FairnessAnswer, PerformanceAnswer, SimplicityAnswer
from monitors.result_types.part import Interval
from monitors.result_types.rounding import rounded
from monitors.stats.intervals import Estimate, Z

AS_GOOD, FAIRER = 0.005, 0.05
"""In AUC, and in a ratio."""
_WORTH_HAVING, _TOO_WIDE = 0.03, 0.2
"""Of an R², or of what it lacks of 1 if that is less."""
_TOO_WIDE_AN_AUC, _TOO_WIDE_A_RATIO = 0.02, 0.15
_SURE_ENOUGH = 3.5
"""Standard errors. A pick that only just passes would as likely as not fail on new rows."""


def ends(interval: Interval | None) -> Estimate:
    found = (interval.value, interval.low, interval.high) if interval else (None,) * 3
    return Estimate(*np.array(found, float))


def _said(estimate: Estimate, digits: int = 3, sign: str = "+") -> str:
    value, low, high = (f"{round(end, digits) + 0.0:{sign}.{digits}f}" for end in estimate)
    return f"{value} ({low} to {high})".replace("-", "\N{MINUS SIGN}")


def _scale(*candidates: Candidate) -> float:
    best = max(each.r_squared or 0 for each in candidates)
    return max(min(best, 1 - best), 1e-4)


def performance(
    recalibrated: Candidate, refit: Candidate, beyond: Estimate, lost: Estimate | None
) -> PerformanceAnswer:
    """`beyond` is the refit's gain over the recalibration."""
    gains = [ends(each.r_squared_difference) for each in (recalibrated, refit)]
    scale = _scale(recalibrated, refit)

    def is_gain(gain: Estimate) -> bool:
        return gain.low > 0 and gain.value >= _WORTH_HAVING * scale

    verdict: Any = "too_few_rows"
    text, rests_on = "There are too few rows to tell whether a better model exists.", None
    # A refit that ranks no better has only bent the scale, which is a recalibration's work.
    if is_gain(gains[1]) and is_gain(beyond) and not ends(refit.auc_difference).value <= 0:
        verdict, text, rests_on = "refit", "Refit.", refit.name
    elif is_gain(gains[0]):
        verdict, text, rests_on = "recalibrate", "Recalibrate.", recalibrated.name
    elif all(
        g.value < _WORTH_HAVING * scale and g.high - g.value < _TOO_WIDE * scale for g in gains
    ):
        verdict, text = "none_found", "No model was found that is better by enough to matter."
    shares: list[Any] = [None, None]
    if lost and is_gain(lost):
        shares = [rounded(gain.value / lost.value) for gain in gains]
        first, second = (
            "all" if s >= 0.995 else "none" if s < 0.005 else f"{s:.0%}" for s in shares
        )
        text += (
            f" Of the {lost.value:.3f} of R² lost since the baseline, recalibration gives back "
            f"{first}, and a refit {second}."
        )
    elif lost:
        change = Estimate(-lost.value, -lost.high, -lost.low)
        text += f" Since the baseline, the model's R² has changed by {_said(change)}."
    text += f" R² changes by {_said(gains[0])} when recalibrated,"
    text += f" and by {_said(gains[1])} with the candidate {refit.name}."
    return PerformanceAnswer(
        verdict=verdict,
        text=text,
        candidate=rests_on,
        lost=lost and interval_of(lost),
        recalibration_gives_back=shares[0],
        refit_gives_back=shares[1],
    )


def simplicity(additive: Candidate, over_recalibrated: Estimate) -> SimplicityAnswer:
    gain, measure, margin = ends(additive.auc_difference), "AUC", AS_GOOD
    if additive.auc_difference is None:
        gain, measure = over_recalibrated, "R², once the model is recalibrated,"
        margin = _WORTH_HAVING * _scale(additive)
    verdict: Any
    if gain.low > 0:
        verdict, text = "simple_is_better", "A simple additive model beats the model"
    elif gain.low > -margin:
        verdict, text = "simple_is_as_good", "A simple additive model is about as good"
    elif gain.high < 0:
        verdict, text = "model_is_better", "The model beats a simple additive one"
    else:
        verdict = "too_few_rows"
        text = "There are too few rows to tell whether the model beats a simple additive one"
    text += f": the simple one's {measure} differs by {_said(gain)}."
    return SimplicityAnswer(verdict=verdict, text=text, candidate=additive.name)


def promise(figures: Mapping[str, Any], gap: Shortfall) -> tuple[float, bool, float]:
    """To choose by: how surely it is both fairer and about as good, then harmless, then fair."""
    ratio = gap.among(figures["group_ratios"])
    rise, auc = ends(ratio.ratio_difference if ratio else None), ends(figures["auc_difference"])
    if not rise.value >= FAIRER:
        return -np.inf, False, np.nan_to_num(rise.value)
    leads = (
        rise.value / (rise.high - rise.value + 1e-9),
        (auc.value + AS_GOOD) / (auc.high - auc.value + 1e-9),
    )
    return min(Z * min(leads), _SURE_ENOUGH), not figures["harms"], rise.value


def fairness(
    gap: Shortfall,
    picked: Candidate | None,
    path: Sequence[Candidate],
    reaching: Candidate | None,
    drivers: list[str],
) -> FairnessAnswer:
    """`picked` and `reaching` were chosen on other rows than these figures are from."""
    whom, cost = f"{gap.name}, against {gap.reference}", None
    verdict: Any = "too_few_rows"
    text = f"There are too few rows to tell whether a fairer model exists for {whom}."
    if picked and (ratio := gap.among(picked.group_ratios)):
        rise, auc = ends(ratio.ratio_difference), ends(picked.auc_difference)
        seems_so = rise.value >= FAIRER and auc.value > -AS_GOOD
        is_precise = (
            auc.high - auc.value < _TOO_WIDE_AN_AUC and rise.high - rise.value < _TOO_WIDE_A_RATIO
        )
        if seems_so and rise.low > 0 and auc.low > -AS_GOOD:
            verdict = "found"
            text = f"A model that is surely fairer and about as good exists for {whom}."
        elif is_precise and not seems_so:
            verdict = "none_found"
            text = f"No model that is surely fairer and about as good was found for {whom}."
        if seems_so:
            text += f" {'It' if verdict == 'found' else 'The nearest'} is {_trade(picked, gap)}"
        if reaching:
            is_told = seems_so and reaching.name == picked.name
            choice = "the same one." if is_told else _trade(reaching, gap)
            text += f" To reach {gap.limit:g} with a margin, the search picked {choice}"
            if not _ratio(reaching, gap) >= gap.limit:
                text += " It falls short on these rows."
        else:
            text += f" No candidate passed {gap.limit:g} by a safe margin in the search."
        if change := _change_on_curve(gap, path):
            cost = -change.value
            text += f" Where the curve reaches {gap.limit:g}, AUC changes by {_said(change)}."
        else:
            text += f" On the report's rows, the curve stays under {gap.limit:g}."
    return FairnessAnswer(
        verdict=verdict,
        text=text,
        candidate=picked.name if picked else None,
        protected_class=gap.protected_class,
        group=gap.group,
        reference=gap.reference,
        limit=gap.limit,
        auc_margin=AS_GOOD,
        least_rise=FAIRER,
        drivers=drivers,
        path=[each.name for each in path],
        reaching_limit=reaching.name if reaching else None,
        auc_cost_on_curve=rounded(cost),
    )


def _trade(candidate: Candidate, gap: Shortfall) -> str:
    ratio = gap.among(candidate.group_ratios)
    assert ratio
    before, after = ends(ratio.score_ratio).value, ends(ratio.challenger_ratio)
    harm = f" It surely harms {', '.join(candidate.harms)}." if candidate.harms else ""
    return (
        f"{candidate.name}: the ratio goes from {before:.2f} to {_said(after, 2, '')}, and AUC "
        f"changes by {_said(ends(candidate.auc_difference))}.{harm}"
    )


def _ratio(candidate: Candidate, gap: Shortfall) -> float:
    ratio = gap.among(candidate.group_ratios)
    return ends(ratio.challenger_ratio if ratio else None).value


def _change_on_curve(gap: Shortfall, path: Sequence[Candidate]) -> Estimate | None:
    ratios = np.array([_ratio(each, gap) for each in path])
    if not (has_reached := ratios >= gap.limit).any():
        return None
    first = int(has_reached.argmax())
    around = slice(max(first - 1, 0), first + 1)
    changes = np.transpose([ends(each.auc_difference) for each in path[around]])
    return Estimate(*(np.interp(gap.limit, ratios[around], end) for end in changes))
