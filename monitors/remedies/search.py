"""The search: fit on the earliest rows, choose on later ones, and report on the latest."""

import hashlib
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import special

from monitors.data.dataset import Dataset
from monitors.data.hashing import hash_baseline, hash_sample
from monitors.findings.limits import Limits
from monitors.remedies import answers, caveats, fairer, regions
from monitors.remedies.comparison import (
    Trial,
    line_to_labels,
    logged_margins,
    recalibrated,
    recalibration,
)
from monitors.remedies.fairer import Shortfall, Steering
from monitors.remedies.features import are_apart, baseline_rows, read_features
from monitors.remedies.learner import STUMPS, TREES, Fitted, Learner
from monitors.remedies.result import Alternatives, Candidate, FairnessAnswer, Kind, WeakRegion
from monitors.remedies.rows import LEAST_AMOUNTS, Portion, labels_of, split
from monitors.result_types.rounding import rounded
from monitors.stats.intervals import Estimate, difference
from riskmon_core.errors import InputError
from riskmon_core.progress import Progress, silent
from riskmon_core.version import VERSION

MOST_GROUPS, DRIVERS_DROPPED = 6, (1, 3)


@dataclass
class Tried:
    name: str
    kind: Kind
    description: str
    fitted: Fitted
    line: tuple[float, float]
    on_choosing: dict[str, Any]

    @property
    def margins(self) -> np.ndarray:
        return self.line[0] + self.line[1] * self.fitted.margins


@dataclass
class Remedy:
    """What was tried for one group."""

    steering: Steering
    drivers: list[str]
    path: list[Tried]


def search(
    data: Dataset, limits: Limits, name: str = "", seed: int = 0, progress: Progress = silent
) -> tuple[Alternatives, dict[str, bytes]]:
    """The record, and the candidates' files by name."""
    _require_scores_and_labels(data)
    progress("Refits", 0, 2)
    gaps = fairer.shortfalls(data, limits)
    settled, assumed = fairer.with_decisions_settled(data, gaps)
    work = Workbench(split(settled, seed), baseline_rows(settled, seed))
    learner, refit = work.refit()
    progress("Refits", 1, 2)
    about = f"One shape for each feature, added up, on the same rows as {refit.name}"
    additive = work.add("additive", "additive", about, learner.fit(STUMPS))
    progress("Refits", 2, 2)
    remedies = [work.remedy(gap, learner, refit, progress) for gap in gaps[:MOST_GROUPS]]
    best = max((refit, additive), key=lambda each: each.on_choosing["r_squared"])

    # Only from here on are the labels of the report's rows read, and they pick nothing.
    files, candidates = work.report(progress)
    trial, line = work.trial(work.parts["report"]), work.recalibration
    mended = recalibrated(trial.rows, line)
    beyond = [trial.gain(work.reported(each), mended) for each in (best, additive)]
    fairness = [work.fairness(remedy, candidates) for remedy in remedies]
    proviso, approvals = caveats.on_labels(work.parts), {}
    # The approved are harder to tell apart than all applicants, which would read as a loss.
    lost = None if proviso else work.lost()
    performance = answers.performance(
        candidates["recalibrated"], candidates[best.name], beyond[0], lost
    )
    if trial.rows.is_binary:
        approvals = trial.approvals(mended) | trial.ranking(mended)
    record = Alternatives(
        format_version=1,
        riskmon_version=VERSION,
        model_name=name,
        task="binary" if trial.rows.is_binary else "regression",
        seed=seed,
        baseline_sha256=hash_baseline(data),
        sample_sha256=hash_sample(data),
        rows={part: rows.described() for part, rows in work.parts.items()},
        n_baseline_rows=int(work.older.sum()),
        features=list(work.frame),
        left_out=work.left_out,
        positive_class=str(work.classes[1]) if work.classes else None,
        approved_class=approvals.get("approved_class"),
        approval_rate=approvals.get("approval_rate"),
        r_squared=rounded(trial.r_squared(trial.model).value),
        auc=approvals.get("score_auc"),
        recalibration=line,
        performance=caveats.subject_to(performance, proviso),
        simplicity=caveats.subject_to(
            answers.simplicity(candidates["additive"], beyond[1]), proviso
        ),
        fairness=[caveats.subject_to(answer, proviso) for answer in fairness],
        weak_regions=work.weak_regions(refit),
        candidates=list(candidates.values()),
        use_of_protected_classes=caveats.on_training([r.steering.gap for r in remedies if r.path]),
        limits=[*proviso, *assumed, *caveats.on_rows(data, work.parts, gaps[MOST_GROUPS:])],
    )
    return record, files


def _require_scores_and_labels(data: Dataset) -> None:
    outcomes = data.sample.outcomes
    if data.target.task == "multiclass":
        raise InputError("The search for alternatives is for two classes or a regression.")
    if np.isnan(labels_of(data.sample, data.target)).all():
        raise InputError(
            "The search for alternatives needs labels, and the sample has no mature ones. Give a "
            "sample that reaches further back."
        )
    if outcomes.score is None:
        raise InputError(
            "The search for alternatives needs the model's score as a number, since predicted "
            "classes rank nobody. Give it as the score, or as probability_column."
        )


class Workbench:
    def __init__(self, parts: dict[str, Portion], baseline: Portion) -> None:
        self.parts, self.baseline, self.choose = parts, baseline, parts["choose"]
        self.tried: dict[str, Tried] = {}
        tables = [*parts.values(), baseline]
        self.frame, self.left_out = read_features(tables)
        self.older = are_apart(baseline, [self.choose, parts["report"]], self.frame)
        is_taught = np.arange(len(self.frame)) < len(parts["fit"].positions)
        self.recent = Learner(self.frame, tables, is_taught)
        self.recalibration = recalibration(self.choose)
        self.choosing = self.trial(self.choose)

    def trial(self, rows: Portion) -> Trial:
        margins = logged_margins(rows)
        return Trial(rows, recalibrated(rows, self.recalibration) if margins is None else margins)

    def add(self, name: str, kind: Kind, description: str, fitted: Fitted) -> Tried:
        """Each is brought to the level of the rows for choosing, as the recalibration is."""
        margins = fitted.margins[self.recent.place_of(self.choose)]
        line = line_to_labels(margins, self.choose, must_rise=True)
        figures = self.choosing.figures(line[0] + line[1] * margins)
        self.tried[name] = Tried(name, kind, description, fitted, line, figures)
        return self.tried[name]

    def refit(self) -> tuple[Learner, Tried]:
        """Older rows help unless the world has changed, which the rows for choosing show."""
        about = "Boosted trees on the sample's rows"
        found = [(self.recent, self.add("refit", "refit", about, self.recent.fit(TREES)))]
        if self.older.sum() >= LEAST_AMOUNTS:
            is_taught = self.recent.is_taught.copy()
            is_taught[self.recent.place_of(self.baseline)] = self.older
            learner = replace(self.recent, is_taught=is_taught)
            about += " and the baseline's"
            found.append((learner, self.add("refit-pooled", "refit", about, learner.fit(TREES))))
        return max(found, key=lambda pair: pair[1].on_choosing["r_squared"])

    def remedy(self, gap: Shortfall, learner: Learner, refit: Tried, progress: Progress) -> Remedy:
        ratio, steering = gap.among(refit.on_choosing["group_ratios"]), Steering(learner, gap)
        if not ratio or ratio.n < fairer.LEAST_ROWS_TO_STEER or not steering.pull.any():
            return Remedy(steering, [], [])
        progress(stage := f"Fairer refits, {gap.name}", 0, 2)
        drivers, path = steering.drivers(refit.fitted), [refit]
        for size in DRIVERS_DROPPED:
            self._try_without(drivers[:size], learner)
        progress(stage, 1, 2)
        for step in steering.path(refit.fitted):
            about = f"Step {len(path)} towards {gap.name}"
            path.append(self.add(f"fairer-{self._count('fairer') + 1}", "fairer", about, step))
        progress(stage, 2, 2)
        return Remedy(steering, drivers[: DRIVERS_DROPPED[-1]], path)

    def _try_without(self, features: list[str], learner: Learner) -> None:
        about = f"Without {', '.join(sorted(features))}"
        is_new = all(each.description != about for each in self.tried.values())
        if is_new and 0 < len(features) < self.frame.shape[1]:
            name = f"without-{self._count('without_drivers') + 1}"
            self.add(name, "without_drivers", about, learner.without(features).fit(TREES))

    def reported(self, tried: Tried) -> np.ndarray:
        return tried.margins[self.recent.place_of(self.parts["report"])]

    def report(self, progress: Progress) -> tuple[dict[str, bytes], dict[str, Candidate]]:
        trial, files = self.trial(self.parts["report"]), {}
        first = Candidate(
            name="recalibrated",
            kind="recalibrated",
            description="The model's score, with a new level and slope",
            file=None,
            sha256=None,
            **trial.figures(recalibrated(trial.rows, self.recalibration), is_reordered=False),
        )
        candidates = {first.name: first}
        for done, each in enumerate(self.tried.values(), 1):
            files[file := f"{each.name}.cbm"] = each.fitted.file(
                *each.line, self._cut(each), self.classes
            )
            candidates[each.name] = Candidate(
                name=each.name,
                kind=each.kind,
                description=each.description,
                file=file,
                sha256=hashlib.sha256(files[file]).hexdigest(),
                **trial.figures(self.reported(each)),
            )
            progress("Comparing", done, len(self.tried))
        return files, candidates

    def fairness(self, remedy: Remedy, candidates: dict[str, Candidate]) -> FairnessAnswer:
        gap = remedy.steering.gap
        if not remedy.path:
            return answers.fairness(gap, None, [], None, [])
        picked = max(self.tried.values(), key=lambda each: answers.promise(each.on_choosing, gap))
        goal = (gap.limit + 1) / 2
        reaching = [t for t in self.tried.values() if remedy.steering.reaches(t.fitted, goal)]
        best = max(reaching, key=lambda each: each.on_choosing["auc"], default=None)
        path = [candidates[each.name] for each in remedy.path]
        reached = candidates[best.name] if best else None
        return answers.fairness(gap, candidates[picked.name], path, reached, remedy.drivers)

    def lost(self) -> Estimate | None:
        """None unless the baseline has labels and scores."""
        margins = logged_margins(self.baseline)
        if margins is None or (is_scored := np.isfinite(margins)).sum() < LEAST_AMOUNTS:
            return None
        trials = self.trial(self.baseline.only(is_scored)), self.trial(self.parts["report"])
        if not np.ptp(trials[0].rows.label):
            return None
        return difference(*(trial.r_squared(trial.model) for trial in trials))

    def weak_regions(self, refit: Tried) -> list[WeakRegion]:
        residuals, variances = np.concatenate(list(self._errors()), axis=1)
        importance = refit.fitted.models[0].feature_importances_
        columns = np.sort(np.argsort(-importance, kind="stable")[: regions.MOST_FEATURES])
        frame, trial = self.frame.iloc[: len(residuals), columns], self.trial(self.parts["report"])
        place = self.recent.place_of(trial.rows)
        proposed = [
            (box, rows[place]) for box, rows in regions.propose(frame, residuals, variances)
        ]
        rivals = trial.model, recalibrated(trial.rows, self.recalibration)
        return regions.confirm(proposed, trial.rows, self.reported(refit), rivals)

    def _errors(self) -> Iterator[np.ndarray]:
        """Those that no recalibration mends, with their variances. None of the report's."""
        for rows in (self.parts["fit"], self.choose):
            expected = recalibrated(rows, recalibration(rows))
            expected = special.expit(expected) if rows.is_binary else expected
            errors = np.nan_to_num(rows.label - expected)
            usual = expected * (1 - expected) if rows.is_binary else errors[rows.known].var()
            variances = (errors**2 + usual + 1e-300) / 2 * rows.weights
            yield np.stack([errors, variances]) * rows.weights * rows.known
        yield np.zeros((2, len(self.parts["report"].positions)))

    @cached_property
    def classes(self) -> list[Any]:
        """The positive one last, and numbers as numbers."""
        target = self.choose.data.target
        names = list(target.classes[:: 1 if target.positive else -1])
        are_whole = all(re.fullmatch(r"-?[1-9]\d{0,8}|0", name) for name in names)
        return [*map(int, names)] if are_whole else names

    def _cut(self, tried: Tried) -> float | None:
        place = self.recent.place_of(self.choose)
        return special.expit(self.recent.cut(tried.margins, place)) if self.classes else None

    def _count(self, kind: Kind) -> int:
        return sum(each.kind == kind for each in self.tried.values())
