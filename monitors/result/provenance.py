"""What a result records of its inputs, its settings and the software."""

from collections.abc import Callable
from functools import cache
from importlib.metadata import version
from platform import python_version
from typing import Any

from monitors.broken import Broken
from monitors.checks.check import Counted
from monitors.checks.robustness.study import run_study
from monitors.data.hashing import hash_baseline, hash_sample
from monitors.data.outcomes.rows import Target
from monitors.modelop.job import Job
from monitors.result_types.rounding import STABILITY_DIGITS, rounded
from monitors.result_types.run import LimitInForce, Provenance, TableIdentity
from riskmon_core.version import VERSION

LIBRARIES = ("numpy", "pandas", "scipy", "statsmodels", "aequitas", "pyarrow")


def provenance(job: Job, counted: Counted, attempt: Callable[..., Any]) -> Provenance:
    overview, target = counted.overview, counted.overview.target
    study = counted.outcomes[run_study]
    has_study = study is not None and not isinstance(study, Broken)
    criteria = {measure: counted.limits.criterion(measure) for measure in counted.limits.defaults}

    def class_at(position: int | None) -> str | None:
        return None if position is None else target.classes[position]

    def table(side: int, name: str, count: Callable[..., str]) -> TableIdentity:
        return TableIdentity(
            effective_rows=round(overview.least_sizes[side]),
            rows=overview.table_rows[side],
            sha256=attempt(f"{name} hash", "provenance", counted.of, count),
            hash_of="file" if overview.is_file[side] else "frame",
        )

    return Provenance(
        model_name=job.name,
        **{key: value for key in ("owner", "tier") if (value := getattr(job, key))},
        task=target.task,
        classes=list(target.classes),
        positive_class=class_at(target.positive),
        favourable_class=class_at(target.favourable),
        decision_threshold=rounded(target.cut, STABILITY_DIGITS),
        decision_threshold_source=target.cut_source,
        **_score_scale(target),
        baseline=table(0, "baseline", hash_baseline),
        sample=table(1, "sample", hash_sample),
        baseline_scored_by_model=overview.baseline_scored_by_model,
        cluster_column=overview.cluster_column,
        roles={field.name: field.role for field in overview.roles.fields},
        protected_classes=[*overview.groups, *job.params.protected_probabilities],
        parameters=job.params.model_dump(mode="json", exclude_unset=True, by_alias=True),
        limits={
            measure: LimitInForce(
                bad_side=r.bad_side, meaning=r.meaning, watch=r.watch, fail=r.fail
            )
            for measure, r in criteria.items()
        },
        versions=_versions() | (study.versions if has_study else {}),
        **({"model": study.model} if has_study else {}),
    )


def _score_scale(target: Target) -> dict[str, Any]:
    if (scale := target.scale) is None or target.cut is None:
        return {}
    return {
        "score_kind": scale.kind,
        "high_score_means": target.high_class,
        "high_score_means_source": scale.source,
    } | ({"decision_grade": scale.spell(target.cut)} if scale.grades else {})


@cache
def _versions() -> dict[str, str]:
    libraries = {name: version(name) for name in LIBRARIES}
    return {"riskmon": VERSION, "python": python_version(), **libraries}
