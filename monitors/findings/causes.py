"""Tracing each finding that failed or warned to the one cause that accounts for it.

Faults of columns are one cause if they began together or touch the same rows. A symptom, such as
a shift of the score or a fall in AUC, goes to the columns that account for it, or else to the
cause or earlier symptom that it began with.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
from scipy.sparse.csgraph import connected_components

from monitors.findings.attribution import Attribution, Names
from monitors.findings.concerns import SYMPTOMS, Symptom, Traced
from monitors.findings.evidence import Cause
from monitors.findings.judge import RAISED
from monitors.result_types.run import Finding, Provenance

HARMLESS = 0.05
"""A column that moves the score by fewer standard deviations explains nothing by its timing."""


@dataclass
class Gathering:
    cause: Cause
    own: list[Traced] = field(default_factory=list)
    """Worst first, as are the others."""
    effects: list[Traced] = field(default_factory=list)
    clue: str | None = None

    @property
    def first(self) -> Finding:
        """One that has an onset, where the worst has none to say."""
        members = self.own or self.effects
        worst = [each for each in members if rank(each) == rank(members[0])]
        return next((each for each in worst if each.finding.since), worst[0]).finding


def rank(each: Traced) -> int:
    return RAISED.index(each.finding.status)


def by_cause(
    traced: Sequence[Traced], about: Provenance, rows: Attribution | None
) -> list[Gathering]:
    """`traced` is worst first. A stored result has no `rows`."""
    raised = [each for each in traced if each.finding.status in RAISED]
    homes, groups = _homes(raised, traced, about), dict[Cause, Gathering]()
    symptoms = defaultdict[str, list[Traced]](list)
    for each in raised:
        home = homes[each.finding.id]
        if rows and home.kind == "column" and len(home.names) > 1:
            # Of two columns that came apart, the one that lost its lift was joined badly.
            faded = [name for name in rows.faded(each.finding) if name in home.names]
            home = Cause("column", (*faded,)) if len(faded) == 1 else home
        if home.kind in SYMPTOMS:
            symptoms[home.kind].append(each)
        else:
            group = groups.setdefault(home, Gathering(home))
            (group.effects if each.concern.if_alone else group.own).append(each)
    columns = [group for group in groups.values() if group.cause.kind == "column"]
    tracer = _Tracer(list(_merged(columns, rows)), rows)
    # A regression's errors grow with a wrong level too, and are then its effect.
    of_level = [t for t in symptoms["ranking"] if rows and rows.still_ranks(t.finding)]
    if symptoms["calibration"] and about.task == "regression":
        symptoms["ranking"] = [each for each in symptoms["ranking"] if each not in of_level]
        symptoms["calibration"] += of_level
    for kind in SYMPTOMS:
        tracer.place(kind, symptoms[kind])
    return tracer.groups + [group for group in groups.values() if group.cause.kind != "column"]


def _merged(columns: list[Gathering], rows: Attribution | None) -> Iterator[Gathering]:
    """The column that moved the score most comes first in each."""
    if rows:
        columns.sort(key=lambda group: -round(rows.movement(group.cause.names, group.first), 6))
    onsets = np.array([str(_onset(group.first)) for group in columns], object)
    is_dated = np.array([group.first.since is not None for group in columns], bool)
    same_rows = rows is not None and rows.touch_the_same_rows(
        [(group.cause.names[0], group.first) for group in columns]
    )
    linked = np.where(np.outer(is_dated, is_dated), onsets[:, None] == onsets, same_rows)
    n_causes, cause_of = connected_components(linked, directed=False)
    for cause in range(n_causes):
        members = [columns[i] for i in np.flatnonzero(cause_of == cause)]
        yield Gathering(
            Cause("column", tuple(dict.fromkeys(n for m in members for n in m.cause.names))),
            sorted((each for member in members for each in member.own), key=rank),
            sorted((each for member in members for each in member.effects), key=rank),
        )


def _onset(finding: Finding) -> object:
    return finding.since, finding.until


@dataclass
class _Tracer:
    groups: list[Gathering]
    rows: Attribution | None
    _found: dict[object, Gathering | None] = field(default_factory=dict)

    def place(self, kind: str, symptoms: list[Traced]) -> None:
        """Those of a kind that nothing accounts for go with the others of it, or stand alone."""
        hosts = [self._by_rows(kind, each) or self._by_timing(kind, each) for each in symptoms]
        alone = Gathering(Cause(kind))
        for each, host in zip(symptoms, hosts, strict=True):
            siblings = (h for h in hosts if h and not self._is_apart(kind, each, h))
            if host := host or next(siblings, None):
                host.effects.append(each)
            else:
                is_own = each.concern.if_alone or each.cause.kind == kind
                (alone.own if is_own else alone.effects).append(each)
        if not alone.own:
            alone = Gathering(Cause("ranking"), alone.effects)
        if alone.own:
            if self.rows and alone.cause.kind == "ranking":
                alone.clue = next(iter(self.rows.faded(alone.first).values()), None)
            self.groups.append(alone)

    def _by_rows(self, kind: str, each: Traced) -> Gathering | None:
        symptom, finding = each.concern.symptom or SYMPTOMS[kind], each.finding
        if each.concern.if_alone and (host := self._of(each.cause)):
            return host
        if each.concern.if_alone and self.rows and each.cause.names[0] in self.rows.faded(finding):
            return self._of_columns(each.cause.names, self.rows.faded(finding))
        key = symptom, finding.segment, _onset(finding)
        if self.rows and key not in self._found:
            self._found[key] = self._accounting_for(symptom, finding, self.rows)
        return self._found.get(key)

    def _accounting_for(
        self, symptom: Symptom, finding: Finding, rows: Attribution
    ) -> Gathering | None:
        """A column with no fault of its own is named if it stopped telling the labels apart."""
        columns = [group for group in self.groups if group.cause.kind == "column"]
        causes = [g.cause.names for g in columns if not self._is_older(symptom, finding, g)]
        faded = rows.faded(finding)
        causes += [(name,) for name in faded if not self._of(Cause("column", (name,)))]
        if (names := rows.cause_of(symptom, finding, causes)) is None:
            return None
        return self._of_columns(names, faded) if names else self._of(Cause("score"))

    def _of_columns(self, names: Names, faded: dict[str, str]) -> Gathering:
        if (host := self._of(Cause("column", names))) is None:
            self.groups.append(host := Gathering(Cause("column", names)))
        host.clue = host.clue or next((faded[name] for name in faded if name in names), None)
        return host

    def _of(self, cause: Cause) -> Gathering | None:
        alike = (group for group in self.groups if group.cause.kind == cause.kind)
        return next((group for group in alike if set(cause.names) <= set(group.cause.names)), None)

    def _by_timing(self, kind: str, each: Traced) -> Gathering | None:
        hosts = [group for group in self.groups if group.own or group.effects]
        for host in hosts:
            if self._began_with(kind, each, host) and not self._is_harmless(host):
                return host
        for host in hosts:
            told = {
                key for t in host.own + host.effects for key in (t.finding.measure, t.cause.kind)
            }
            if each.concern.follows in told and not self._is_apart(kind, each, host):
                return host
        return None

    def _began_with(self, kind: str, each: Traced, host: Gathering) -> bool:
        """A weak symptom may have no onset, and yet be absent before."""
        finding, onset = each.finding, host.first.since
        if not onset or not self.rows or finding.since:
            return bool(onset) and _onset(finding) == _onset(host.first)
        symptom = each.concern.symptom or SYMPTOMS[kind]
        return self.rows.was_there_before(symptom, finding, onset) is False

    def _is_harmless(self, host: Gathering) -> bool:
        if not (self.rows and self.rows.has_parts and host.own and host.cause.kind == "column"):
            return False
        return self.rows.movement(host.cause.names, host.first) < HARMLESS

    def _is_apart(self, kind: str, each: Traced, host: Gathering) -> bool:
        """Whether it is older than the host, or surely there without it."""
        symptom, finding = each.concern.symptom or SYMPTOMS[kind], each.finding
        if self._is_older(symptom, finding, host):
            return True
        if host.cause.kind == "ranking":
            # Rows in the wrong order make no more events.
            return symptom == "level" and each.concern.follows is None
        is_testable = host.cause.kind == "column" and not each.concern.if_alone
        return bool(
            is_testable and self.rows and self.rows.remains(symptom, finding, host.cause.names)
        )

    def _is_older(self, symptom: Symptom, finding: Finding, host: Gathering) -> bool:
        onset = host.first.since if host.own or host.effects else None
        if not self.rows or not onset or (finding.since and finding.since >= onset):
            return False
        return bool(self.rows.was_there_before(symptom, finding, onset))


def _homes(raised: list[Traced], traced: Sequence[Traced], about: Provenance) -> dict[str, Cause]:
    """By finding, its own cause. That of a pair of names is one of them, where one will do."""
    members = defaultdict[Cause, list[Traced]](list)
    for each in raised:
        members[each.cause].append(each)
    joint = [cause for cause in members if len(cause.names) > 1]
    n_pairs = Counter(part for cause in joint for part in _parts(cause))
    alone = defaultdict[tuple[Cause, str], list[Finding]](list)
    for each in traced:
        if not each.finding.segment:
            alone[each.cause, each.finding.measure].append(each.finding)

    def home(each: Traced) -> Cause:
        concern, cause = each.concern, each.cause
        if concern.if_alone and all(other.concern.if_alone for other in members[cause]):
            return Cause(concern.if_alone)
        if len(cause.names) < 2:
            return cause
        parts = _parts(cause)
        singles = [alone[part, each.finding.measure] for part in parts]
        # A bad join of one column changes its correlation with every other.
        commonest = max(parts, key=n_pairs.__getitem__)
        if n_pairs[commonest] > 1 and not any(singles):
            return commonest
        hosts = [
            other
            for part in parts
            for other in members.get(part, ())
            if rank(other) <= rank(each)
            and not other.concern.if_alone
            and (other.finding.check == each.finding.check or not any(singles))
        ]
        if hosts and not _is_wider_than_its_parts(each.finding, singles, about):
            return min(hosts, key=rank).cause
        return cause

    return {each.finding.id: home(each) for each in raised}


def _parts(cause: Cause) -> list[Cause]:
    return [Cause(cause.kind, (name,)) for name in cause.names]


def _is_wider_than_its_parts(
    joint: Finding, singles: list[list[Finding]], about: Provenance
) -> bool:
    """Whether a pair's ratio is surely further from 1 than the product of each name's worst."""
    criterion = about.limits.get(joint.measure)
    if not all(singles) or criterion is None or criterion.bad_side != "either":
        return False
    product = math.prod(min(_below_one(single.value) for single in part) for part in singles)
    return max(_below_one(joint.low), _below_one(joint.high)) < product


def _below_one(ratio: float | None) -> float:
    """A stored ratio is null where it is infinite."""
    return min(ratio, 1 / ratio) if ratio else 0.0
