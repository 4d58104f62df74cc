"""From what the user gave, through whichever door, to the job and its tables."""

import logging
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date as Day
from pathlib import Path
from typing import TYPE_CHECKING, Any

from monitors.plan_file import Plan, refuse_plan_keys
from riskmon_core.background import in_background
from riskmon_core.documents import read_json, read_yaml
from riskmon_core.drafting import draft_schema
from riskmon_core.errors import InputError
from riskmon_core.levels import label_of
from riskmon_core.roles import Roles, Scalar, read_roles
from riskmon_core.settings import parse
from riskmon_core.tables import Extract, Source, Table, TableSource, open_tables
from riskmon_core.tables.opening import for_workers
from riskmon_core.windows import read_day

if TYPE_CHECKING:
    from monitors.modelop.job import Job
    from monitors.params import Params

log = logging.getLogger("riskmon")
Document = Mapping[str, Any] | str | os.PathLike[str]


@dataclass(frozen=True)
class RunRequest:
    baseline: "Source | TableSource | Mapping[str, Any]"
    sample: "Source | TableSource | Mapping[str, Any]"
    schema: Document | None = None
    job_file: Path | None = None
    model: object = None
    params: Document | None = None
    overrides: Mapping[str, Any] = field(default_factory=dict)
    """Parameters that were given apart, and win unless they are empty."""
    label: str | None = None
    score: str | None = None
    protected: Sequence[str] = ()
    date: str | None = None
    weight: str | None = None
    positive_label: Scalar | None = None
    predictors: Sequence[str] = ()
    ignore: Sequence[str] = ()
    as_of: Day | None = None
    """Sets the parameter, and leaves out later rows."""
    folder: Path = Path()
    """Where the paths of the tables and of `model_file` start."""
    owner: str | None = None
    tier: str | None = None

    @classmethod
    def of(cls, plan: Plan, folder: Path, as_of: Day | str | None = None) -> "RunRequest":
        own = {"name", "schema_file", "model", "results", "fail_on"}
        return cls(
            **{key: value for key, value in plan if key not in own},
            schema=plan.schema_file and folder / plan.schema_file,
            model=plan.model and folder / plan.model,
            overrides={"model_name": plan.name},
            as_of=day_of(as_of),
            folder=folder,
        )

    @property
    def is_drafted(self) -> bool:
        names = self.label, self.score, self.weight, *self.protected, *self.predictors, *self.ignore
        return any(name is not None for name in (*names, self.positive_label))


@dataclass(frozen=True)
class Prepared:
    """The arguments of `run_job`. The tables are open, unless workers elsewhere will open them."""

    job: "Job"
    baseline: Source
    sample: Source
    model: object
    folder: Path
    scheduler: str | None
    guesses: Mapping[str, str]
    """By column, a sentence on what the draft guessed."""
    files: Sequence[Path]
    """Those that the run reads, which no output may replace."""

    def run(self, **options: Any) -> dict[str, Any]:
        from monitors.pipeline import run_job

        inputs = self.job, self.baseline, self.sample, self.model
        return run_job(*inputs, folder=self.folder, scheduler=self.scheduler, **options)


def prepare(
    request: RunRequest,
    scheduler: str | None = None,
    tell: Callable[[str], None] = log.warning,
) -> Prepared:
    """`tell` gets each guess."""
    ways = request.job_file is not None, request.schema is not None, request.is_drafted
    if ways.count(True) != 1:
        raise InputError(
            "Give the columns' roles in exactly one way: by a ModelOp job, by a schema, or by "
            "label and score. Of the names of columns, only date can join a job or a schema."
        )
    overrides = {**request.overrides, "as_of": request.as_of}
    params = given_params(request.params) | {k: value for k, value in overrides.items() if value}
    roles = None if request.schema is None else read_roles(request.schema).dated_by(request.date)
    job = _job_in_file(request, params) if request.job_file else None
    roles = job.roles if job else roles
    columns = None
    if roles and request.model is None and not (job or params.get("model_file")):
        # A model may read columns that the schema lacks, and a parameter may name one.
        columns = (*roles.names, *_words_in(params))
    sources = _sources(request, params, roles, columns)
    named = filter(None, (request.label, request.score, *request.protected))
    # The tables are parsed while the rest is imported, which takes about as long.
    opening = None
    if not (roles and scheduler):
        opening = in_background(open_tables, sources, roles.names if roles else list(named))
    from monitors.modelop.job import Job
    from monitors.params import read_params

    checked = job.params if job else read_params(params)
    import monitors.pipeline  # noqa: F401

    tables, guesses = opening.result() if opening else [], dict[str, str]()
    if roles is None:
        job, guesses = _drafted(request, checked, tables, _columns_that_split(sources))
        roles = job.roles
        if request.as_of and not request.date and (guessed := roles.only("prediction_date")):
            # The later rows must not shape the other guesses either.
            tell(f"Schema: {guesses[guessed.name]}")
            return prepare(replace(request, date=guessed.name), scheduler, tell)
    if request.as_of and not roles.only("prediction_date"):
        tell("No column is named as the date, so as_of leaves no rows out.")
    for guess in guesses.values():
        tell(f"Schema: {guess}")
    is_window = isinstance(given := sources["the sample"], Extract) and bool(given.source.last)
    job = job or Job(roles, checked)
    job = replace(job, is_window=is_window, owner=request.owner, tier=request.tier)
    baseline, sample = map(for_workers, sources.values(), sources) if scheduler else tables
    folder = request.job_file.parent if request.job_file else request.folder
    files = _files(request, job, sources, folder)
    return Prepared(job, baseline, sample, request.model, folder, scheduler, guesses, files)


def _drafted(
    request: RunRequest, params: "Params", tables: Sequence[Table], filtered_by: Sequence[str]
) -> tuple["Job", dict[str, str]]:
    """The job, and the guesses that no model will settle."""
    from monitors.modelop.job import Job

    tables[-1].require(params.reason_columns, "the parameter reason_columns")
    draft = draft_schema(
        tables,
        request.label,
        request.score,
        request.protected,
        None if request.positive_label is None else label_of(request.positive_label),
        request.weight,
        request.date,
        request.predictors,
        [*request.ignore, *params.reason_columns],
        filtered_by,
        is_cut_at_a_day=request.as_of is not None,
    )
    aside = None if request.predictors else draft.set_aside
    job = Job(read_roles(draft.schema), params, is_drafted=True, set_aside=aside)
    has_model = request.model is not None or params.model_file is not None
    for_the_model = {name for name, guess in draft.set_aside.items() if guess.may_be_input}
    return job, {n: g for n, g in draft.guesses.items() if not (has_model and n in for_the_model)}


def given_params(given: Any) -> dict[str, Any]:
    if isinstance(given, str | os.PathLike):
        given = read_yaml(os.fspath(given), "the parameters")
    if not isinstance(given, Mapping | None):
        raise InputError("The parameters must be a mapping of names to values.")
    refuse_plan_keys(given or {})
    return dict(given or {})


def _job_in_file(request: RunRequest, params: Mapping[str, Any]) -> "Job":
    from monitors.modelop.job import read_job

    job = read_job(read_json(str(request.job_file), "the job"), params)
    return replace(job, roles=job.roles.dated_by(request.date))


def _sources(
    request: RunRequest,
    params: Mapping[str, Any],
    roles: Roles | None,
    columns: tuple[str, ...] | None,
) -> dict[str, Source]:
    dated = roles and roles.only("prediction_date")
    date_column = dated.name if dated else request.date

    def source(given: Any, what: str) -> Source:
        if not isinstance(given, str | os.PathLike | Mapping | TableSource):
            return given
        block = parse(TableSource, given, what)
        as_of = request.as_of or (day_of(params.get("as_of")) if block.last else None)
        return Extract(block, request.folder, date_column, as_of, columns)

    sides = {"the baseline": request.baseline, "the sample": request.sample}
    return {what: source(given, what) for what, given in sides.items()}


def day_of(as_of: object) -> Day | None:
    try:
        return read_day(as_of)
    except ValueError as error:
        raise InputError(f"Cannot read as_of: {error}.") from None


def _words_in(given: object) -> list[str]:
    if isinstance(given, Mapping):
        given = [*given, *given.values()]
    if isinstance(given, list | tuple):
        return [word for item in given for word in _words_in(item)]
    return [str(given)]


def _columns_that_split(sources: Mapping[str, Source]) -> list[str]:
    """Those that the two tables are filtered by, unless in the same way."""
    one, other = (s.source.where if isinstance(s, Extract) else {} for s in sources.values())
    return [name for name in one | other if one.get(name, ...) != other.get(name, ...)]


def _files(
    request: RunRequest, job: "Job", sources: Mapping[str, Source], folder: Path
) -> list[Path]:
    tables = [s.source.local_path(s.folder) for s in sources.values() if isinstance(s, Extract)]
    given = *tables, request.schema, request.job_file, request.model, request.params
    named = job.params.model_file, *(asset.filename for asset in job.assets)
    return [Path(path) for path in given if isinstance(path, str | os.PathLike)] + [
        folder / name for name in named if name and "\0" not in name
    ]
