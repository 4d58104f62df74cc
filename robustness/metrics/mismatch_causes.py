"""Why a model misses its logged scores: the first explanation that fits the rows."""

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from riskmon_core.errors import InputError
from robustness.features import draw_rows, row_hashes
from robustness.models import Predictor
from robustness.models.base import version_advice
from robustness.models.offset import OffsetModel
from robustness.models.points import PointsTable
from robustness.study import StudyData

TRIED_ROWS = 500
LEAST_ROWS = 5
USUAL_STAND_INS = (0, -1, -999, -9999)
MOST_OVERRIDDEN = 0.05
# Two fits of one model disagree on nearly half the rows next to the cut.
MOST_OVERRIDDEN_AT_THE_CUT = 0.2
MOST_BORDERLINE = 0.1
"""Of the rarer decision. Another fit of trees or of a network moves more."""
LEAST_LIKENESS = 0.5
"""Two fits of one model have a rank correlation, or decisions a kappa, of at least this."""
CONTESTED_ROWS_A_MISS, MOST_CONTESTED_ROWS, MOST_LEVELS = 4, 2000, 10


class MismatchCause(NamedTuple):
    name: str
    phrase: str
    is_same_model: bool = False
    """The file is the production model, and something was done to its answers."""


def cause_in_scores(
    study: StudyData, ids: np.ndarray, logged: np.ndarray, tolerance: np.ndarray
) -> MismatchCause:
    """`logged` and `tolerance` are those of the test rows `ids`, which rise with the output."""
    outputs, model = study.outputs[ids], study.predictor.model
    missed = np.abs(logged - outputs) > tolerance
    if logged.min() == logged.max():
        return MismatchCause(
            "constant", "the log holds one value in every row, so it is not the score"
        )
    tried = np.flatnonzero(missed)[draw_rows(study.test[ids[missed]], TRIED_ROWS, 0, "cause")]
    if isinstance(model, PointsTable):
        frame = study.predictor.space.decode(study.test[ids[tried]])
        if model.could_give(frame, logged[tried], tolerance[tried]).mean() > 0.98:
            return MismatchCause(
                "rounded_edges",
                "the table's edges are rounded, and these rows lie next to one: export it with "
                "more digits, as with optbinning's fit(show_digits=6)",
            )
    for cause, predictor, rows in _other_scorings(study.predictor, study.test[ids[tried]]):
        with suppress(InputError):
            if (np.abs(predictor.output(rows) - logged[tried]) <= tolerance[tried]).mean() > 0.98:
                return cause
    if model.task == "binary" and (np.abs(1 - logged - outputs) <= tolerance).all():
        return MismatchCause("other_class", "the log holds the other class's probability", True)
    if _is_monotone(outputs, logged) or _is_monotone(outputs, -logged):
        phrase = "it ranks the rows exactly as the log does, as after a recalibration or rounding"
        return MismatchCause("recalibrated", phrase, True)
    if in_one_kind := _in_one_kind_of_row(study, ids, missed):
        return in_one_kind
    correlation = rank_correlation(outputs, logged) or 0
    spreads = sorted(np.ptp(np.quantile(one, [0.01, 0.99])) for one in (outputs, logged))
    is_on_scale = np.median(np.abs(logged - outputs)) <= spreads[0] >= spreads[1] / 10
    return _last_resort(study, correlation, is_on_scale)


def cause_in_decisions(study: StudyData, ids: np.ndarray, logged: np.ndarray) -> MismatchCause:
    """`logged` holds the classes of the test rows `ids`, which rise with the output."""
    assert study.decisions is not None
    missed = logged != study.decisions[ids]
    rarer = len(logged) - np.bincount(logged).max()
    if not rarer:
        return MismatchCause("constant", "the log holds one decision in every row")
    outputs, is_target = study.outputs[ids], logged == study.predictor.target
    if study.predictor.model.task == "binary":
        cut = _best_cut(outputs, is_target)
        is_expected = np.arange(len(ids)) >= cut
        overridden = is_target != is_expected
        if not overridden.any():
            phrase = f"they were made at a threshold of {outputs[cut]:.4g}: set decision_threshold"
            return MismatchCause("other_threshold", phrase, True)
        # Equal outputs are equally far from the cut, whatever was logged for them.
        first, end = (np.searchsorted(outputs, outputs, side) for side in ("left", "right"))
        distance = np.abs((first + end) / 2 - cut)
    else:
        overridden, is_expected = missed, study.decisions[ids] == study.predictor.target
        leading = np.sort(study.predictor.outputs(study.test[ids]), axis=1)
        distance = leading[:, -1] - leading[:, -2]
    count = overridden.sum()
    nearest = np.lexsort((row_hashes(study.test[ids]), distance))
    is_few = count <= min(MOST_OVERRIDDEN * len(ids), rarer / 2)
    if in_one_kind := _in_one_kind_of_row(study, ids, missed):
        return in_one_kind
    if is_few and overridden[nearest[:count]].mean() <= MOST_OVERRIDDEN_AT_THE_CUT:
        return MismatchCause(
            "overridden", "they are few and scattered, as overridden decisions are", True
        )
    if is_few and count <= MOST_BORDERLINE * rarer:
        near = nearest[: CONTESTED_ROWS_A_MISS * count]
        near = near[:: 1 + len(near) // MOST_CONTESTED_ROWS]
        known = np.column_stack([np.ones(len(near)), is_expected[near], outputs[near]])
        if not _follows_features(study, ids[near], is_target[near], known):
            phrase = (
                "they are few, near the cut and follow no feature, as overrides of borderline "
                "cases do; only logged scores could rule out a very close refit"
            )
            return MismatchCause("overridden", phrase, True)
    by_chance = 1 - np.square(np.bincount(logged) / len(ids)).sum()
    return _last_resort(study, 1 - overridden.mean() / by_chance)


def _follows_features(
    study: StudyData, ids: np.ndarray, decided: np.ndarray, known: np.ndarray
) -> bool:
    """An F test of the features beyond the columns `known`. Another fit is a function of them."""
    from scipy.stats import f, rankdata

    columns = [known]
    for position, column in enumerate(study.test[ids].T):
        if position in study.predictor.space.levels:
            commonest = np.bincount(column.astype(np.intp)).argsort(kind="stable")[-MOST_LEVELS:]
            columns.append(column[:, None] == commonest)
        else:
            columns.append(rankdata(np.nan_to_num(column, nan=-np.inf)) / len(column))

    def fit(terms: np.ndarray) -> tuple[float, int]:
        weights, _, rank, _ = np.linalg.lstsq(terms, decided.astype(float), rcond=1e-10)
        return float(np.square(decided - terms @ weights).sum()), int(rank)

    (before, n_known), (after, n_all) = fit(known), fit(np.column_stack(columns))
    added, left = n_all - n_known, len(ids) - n_all
    if min(added, left) < 1:
        return False
    return bool((before - after) / added > f.isf(0.001, added, left) * after / left + 1e-9)


def rank_correlation(outputs: np.ndarray, logged: np.ndarray) -> float | None:
    from scipy.stats import spearmanr

    is_defined = logged.min() < logged.max() and outputs.min() < outputs.max()
    return float(spearmanr(outputs, logged).statistic) if is_defined else None


def _other_scorings(
    predictor: Predictor, rows: np.ndarray
) -> Iterator[tuple[MismatchCause, Predictor, np.ndarray]]:
    model, is_number = predictor.model, ~predictor.space.is_categorical
    target = model.classes[predictor.target] if model.classes else None
    for phrase, other in model.scorings_to_try().items():
        yield MismatchCause("rounds", phrase), Predictor(other, predictor.space, target), rows
    if isinstance(model, OffsetModel) and (rows[:, -1] > 0).all():
        cause = MismatchCause("offset", "offset_column holds the exposure: give its logarithm")
        yield cause, predictor, np.column_stack([rows[:, :-1], np.log(rows[:, -1])])
    if model.missing_value is not None:
        return
    gaps = np.isnan(rows) & is_number
    for value in USUAL_STAND_INS if gaps.any() else ():
        phrase = f"production put {value} in place of a missing number: set missing_value"
        yield MismatchCause("missing_value", phrase), predictor, np.where(gaps, value, rows)
    numbers = rows[:, is_number]
    values, counts = np.unique(numbers[np.isfinite(numbers)], return_counts=True)
    common = values[counts >= LEAST_ROWS].tolist()
    for value in dict.fromkeys([*common[:1], *common[-1:], *(set(common) & {0, -1})]):
        fix = "set missing_value" if model.package == "xgboost" else "leave such cells empty"
        cause = MismatchCause("missing_value", f"production read {value:.10g} as missing: {fix}")
        yield cause, predictor, np.where((rows == value) & is_number, np.nan, rows)


def _is_monotone(outputs: np.ndarray, logged: np.ndarray) -> bool:
    """Whether the log is a rising function of the sorted outputs, but for their last bits."""
    if not np.isfinite(logged).all() or len(np.unique(logged)) < 3:
        return False
    slack = 1e-6 * np.abs(logged)
    n_lower = np.searchsorted(outputs, outputs - 1e-6 * np.abs(outputs))
    highest_below = np.append(-np.inf, np.maximum.accumulate(logged))[n_lower]
    first_equal = np.searchsorted(outputs, outputs)
    is_function = np.abs(logged - logged[first_equal]) <= slack
    return bool((is_function & (highest_below <= logged + slack)).all())


def _best_cut(outputs: np.ndarray, is_target: np.ndarray) -> int:
    """The first position above the cut that fits the most decisions. It parts no equal outputs."""
    below = np.append(0, np.cumsum(np.where(is_target, 1, -1)))
    possible = np.flatnonzero(np.diff(outputs, prepend=-np.inf, append=np.inf) > 0)
    return int(possible[below[possible].argmin()])


def _in_one_kind_of_row(
    study: StudyData, ids: np.ndarray, missed: np.ndarray
) -> MismatchCause | None:
    """Misses that keep to the rows in which one feature is missing or new, or has one level."""
    if missed.sum() < LEAST_ROWS:
        return None
    space = study.predictor.space
    for position, name in enumerate(space.names):
        column = study.test[ids, position]
        kinds = {"is missing or special": np.isin(column, study.profile.special[position])}
        if position in space.levels:
            is_seen = np.isin(column, study.training[:, position])
            commonest = np.bincount(column[missed].astype(np.intp)).argmax()
            kinds["has a level that the baseline lacks"] = ~is_seen
            kinds["has one and the same level"] = column == commonest
        else:
            kinds["is missing or special"] |= np.isnan(column)
        for words, is_kind in kinds.items():
            if is_kind[missed].mean() > 0.98 and missed[is_kind].mean() > 0.5 > is_kind.mean():
                phrase = f"they are rows in which {name} {words}, which production codes otherwise"
                return MismatchCause("coding", phrase)
    return None


def _last_resort(study: StudyData, likeness: float, is_on_scale: bool = True) -> MismatchCause:
    """`likeness` is 1 where the log agrees with the model's order, and 0 by chance."""
    model = study.predictor.model
    if model.saved_version:
        advice = version_advice(model.saved_version).rstrip(".")
        return MismatchCause("library_version", advice[0].lower() + advice[1:])
    if model.was_fitted_with_offset:
        phrase = (
            "it was fitted with an offset or an exposure: set offset_column to the offset, or to "
            "the exposure's logarithm"
        )
        return MismatchCause("offset", phrase)
    if likeness < 0.9 and not model.stores_names:
        phrase = "it stores no names, so check that the columns are in their training order"
        return MismatchCause("column_order", phrase)
    cause = MismatchCause("other_model", "it is probably another fit than the one in production")
    if not is_on_scale:
        phrase = "the log is on another scale, so check that it holds what the model gives"
        cause = MismatchCause("other_output", phrase)
    elif likeness < LEAST_LIKENESS:
        phrase = "the log hardly follows it, so check the model file and the coding of its inputs"
        cause = MismatchCause("other_output", phrase)
    if getattr(model, "link", None) == "exp":
        phrase = f"production adds an exposure (set offset_column), or else {cause.phrase}"
        return MismatchCause("offset", phrase)
    return cause
