"""The declined rows by what is wrong with their reasons, for each part and protected group."""

from dataclasses import dataclass, field, replace

import numpy as np

from monitors.checks.reasons.codes import EMPTY, UNKNOWN, Logged, read_logged
from monitors.checks.reasons.ranking import hold
from monitors.data.dataset import Dataset
from monitors.data.sampling.draw import LEAST_DRAWN, MOST_CELLS, MOST_DRAWN, content_hashes
from monitors.data.sampling.identifiers import combined
from monitors.stats.intervals import Share
from monitors.stats.sampling import Sampling
from monitors.stats.tally import Coded, tally


@dataclass(frozen=True)
class FaultRate:
    """How many of the rows that were asked have a fault."""

    counts: np.ndarray
    """By part, by group if there are any, and then: sound, faulty, not asked."""
    icc: float

    @classmethod
    def of(
        cls, data: Dataset, rows: np.ndarray, is_faulty: np.ndarray, *groups: Coded
    ) -> "FaultRate":
        design = data.sample.design
        state, influence = np.full(design.n_rows, 2, np.uint8), np.zeros(design.n_rows)
        state[rows], influence[rows] = is_faulty, is_faulty - is_faulty.sum() / max(len(rows), 1)
        return cls(design.count(*groups, Coded(state, 3)), design.icc(influence))

    def within(self, sampling: Sampling) -> tuple[np.ndarray, np.ndarray]:
        """The counts of the faulty rows, and of all that were asked."""
        counts = sampling.total(self.counts)
        return counts[..., 1, :], counts[..., :2, :].sum(axis=-2)

    def share(self, sampling: Sampling) -> Share:
        return sampling.share(*self.within(sampling), self.icc)


@dataclass(frozen=True)
class Reason:
    name: str
    features: list[str]
    is_ever_cited: bool
    cited: np.ndarray
    """Counts of the audited rows, as are the next three."""
    mismatched: np.ndarray
    helped: np.ndarray
    decides: np.ndarray


@dataclass(frozen=True)
class Audit:
    fits: dict[str, float]
    """Each method's share of mismatches, the best first."""
    mismatch: FaultRate
    helped: FaultRate
    by_group: dict[str, FaultRate]
    reasons: list[Reason]


@dataclass(frozen=True)
class Counts:
    why_not: str = ""
    """Why there is no audit."""
    guessed_favourable: str | None = None
    missing: FaultRate | None = None
    """None where only the reasons tell who was declined."""
    unknown: FaultRate | None = None
    unknown_codes: list[str] = field(default_factory=list)
    audit: Audit | None = None


def count_reasons(data: Dataset) -> Counts | None:
    if not data.params.reason_columns:
        return None
    decision, target = data.sample.outcomes.decision, data.target
    names = data.model.feature_names if data.model else (f.name for f in data.roles.predictors)
    features = list(names or ())
    logged = read_logged(data, features)
    has_reason = (logged.cells != EMPTY).any(axis=1)
    if decision is None:
        return Counts("the sample has no decisions. For points, set decision_threshold")
    favourable, guessed = target.favourable, None
    if favourable is None:
        rows = tally(decision, Coded(has_reason.view(np.uint8), 2))[:-1]
        shares = rows[:, 1] / np.maximum(rows.sum(axis=1), 1)
        if (
            target.task != "binary"
            or not rows.sum(axis=1).all()
            or shares.max() <= 2 * shares.min()
        ):
            return Counts("nothing says which decision is a decline. Set favourable_label")
        favourable = int(shares.argmin())
        guessed = target.classes[favourable]
    is_declined = (decision.codes != favourable) & (decision.codes < len(target.classes))
    if target.is_cut_assumed:
        is_declined = has_reason
    declined = np.flatnonzero(is_declined)
    counts = Counts(
        "",
        guessed,
        None if target.is_cut_assumed else FaultRate.of(data, declined, ~has_reason[declined]),
        FaultRate.of(data, declined, (logged.cells[declined] == UNKNOWN).any(axis=1)),
        logged.unknown,
    )
    if data.model is None:
        return replace(counts, why_not="no model file was given")
    if not (is_audited := is_declined & (logged.cells >= 0).any(axis=1)).any():
        return replace(counts, why_not="no declined row has a reason that stands for a feature")
    rows = _drawn(data, logged, np.flatnonzero(is_audited))
    return replace(counts, audit=_audit(data, logged, features, rows, is_declined, favourable))


def _drawn(data: Dataset, logged: Logged, rows: np.ndarray) -> np.ndarray:
    """In an order that follows their content alone, so that the first rows are a smaller draw."""
    hashes = np.zeros(len(logged.cells), np.uint64)
    for column in logged.cells.T:
        hashes = combined(hashes, column.astype(np.uint64))
    hashes = content_hashes(data.sample.side, data.roles, hashes, is_exact=False)[rows]
    size = min(max(MOST_CELLS // len(logged.names), LEAST_DRAWN), MOST_DRAWN, len(rows))
    steps = np.random.default_rng(0).permutation(size) * len(rows) // size
    return rows[np.argsort(hashes, kind="stable")[steps]]


def _audit(
    data: Dataset,
    logged: Logged,
    features: list[str],
    rows: np.ndarray,
    is_declined: np.ndarray,
    favourable: int,
) -> Audit:
    from monitors.checks.reasons.costs import costs_of

    weights = np.ones(len(rows)) if data.sample.weights is None else data.sample.weights[rows]
    has_joint_codes = (logged.members.sum(axis=1) > 1).any()
    tried = []
    for costs in costs_of(data, rows, is_declined, favourable):
        rows, weights = rows[: len(costs.values)], weights[: len(costs.values)]
        for adds_up in (True, False) if has_joint_codes else (True,):
            held = hold(logged, rows, costs, adds_up)
            faults = held.is_mismatch.any(axis=1), held.has_helped.any(axis=1)
            tried.append((np.average(faults, axis=1, weights=weights).tolist(), held))
    tried.sort(key=lambda pair: pair[0])
    fits: dict[str, float] = {}
    for (share, _), held in tried:
        fits.setdefault(held.method, share)
    best, powers = tried[0][1], weights[:, None] ** np.arange(3)
    sums = [x.T @ powers for x in (best.is_cited, best.is_mismatch, best.has_helped, best.decides)]
    cited = set(np.unique(logged.cells[is_declined]).tolist())
    named = logged.members[[reason for reason in cited if reason >= 0]]
    is_mismatch, has_helped = (x.sum(axis=1) > 0 for x in (best.is_mismatch, best.has_helped))
    return Audit(
        fits,
        FaultRate.of(data, rows, is_mismatch),
        FaultRate.of(data, rows, has_helped),
        {groups.name: FaultRate.of(data, rows, is_mismatch, groups.rows) for groups in data.groups},
        [
            Reason(
                logged.names[at],
                [features[position] for position in np.flatnonzero(members)],
                at in cited or bool(named[:, members].any()),
                *(each[at] for each in sums),
            )
            for at, members in enumerate(logged.members)
            if at in cited or at in logged.rivals
        ],
    )
