"""What a ModelOp job says: the schema, the parameters, the model's metadata and its assets."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from monitors.checks import CRITERIA
from monitors.findings.limits import Limits
from monitors.params import Params, read_params
from riskmon_core.documents import parse_json
from riskmon_core.errors import InputError
from riskmon_core.roles import Roles, read_roles
from riskmon_core.set_aside import SetAside

METADATA_KEYS = ("modelUseCategory", "modelOrganization", "modelRisk", "modelMethodology")


@dataclass(frozen=True)
class Asset:
    """A file that the job lists. Its URL and credentials are never kept."""

    filename: str
    is_weights: bool
    is_additional: bool
    sha256: str | None
    content: str | None = field(repr=False)
    """The file itself in base64, when the job carries it."""


@dataclass(frozen=True)
class Job:
    roles: Roles
    params: Params
    model_name: str = ""
    metadata: tuple[tuple[str, str], ...] = tuple((key, "") for key in METADATA_KEYS)
    assets: tuple[Asset, ...] = ()
    is_drafted: bool = False
    """Its roles were guessed from the data, so what the model declares wins over them."""
    set_aside: Mapping[str, SetAside] | None = None
    """Where the predictors were guessed too, the columns that were taken for none."""
    is_window: bool = False
    """The sample is declared to be the last so much time up to `as_of`."""
    owner: str | None = None
    tier: str | None = None
    is_modelop_job: bool = False
    """False for one that was put together from a schema and parameters."""

    def __post_init__(self) -> None:
        self.limits.validate()

    @property
    def name(self) -> str:
        return (self.params.model_name or self.model_name).strip()

    @property
    def limits(self) -> Limits:
        return Limits(CRITERIA, self.params.limits, self.params.calibration)


def read_job(given: object, more_params: object = None) -> Job:
    """From ModelOp's `{"rawJson": ...}` or the bare job. `more_params` override the job's own."""
    job = parse_json(given, "the job") if isinstance(given, str) else given
    if isinstance(job, Mapping) and "rawJson" in job:
        job = job["rawJson"]
        job = parse_json(job, "the job's rawJson") if isinstance(job, str) else job
    if not isinstance(job, Mapping):
        raise InputError('The job must be a JSON object, or {"rawJson": ...} around one.')
    stored = _at(job, "referenceModel", "storedModel")
    metadata = _at(stored, "modelMetaData")
    params: list[Any] = [part or {} for part in (job.get("jobParameters"), more_params)]
    if not all(isinstance(part, Mapping) for part in params):
        raise InputError("The parameters must be a mapping of names to values.")
    return Job(
        roles=read_roles(_schema(job)),
        params=read_params({key: value for part in params for key, value in dict(part).items()}),
        model_name=str(_at(metadata, "name") or ""),
        metadata=tuple((key, str(_at(metadata, key) or "")) for key in METADATA_KEYS),
        assets=(
            *_assets(job.get("additionalAssets"), is_additional=True),
            *_assets(_at(stored, "modelAssets"), is_additional=False),
        ),
        is_modelop_job=True,
    )


def _at(document: Any, *path: str) -> Any:
    for key in path:
        document = document.get(key) if isinstance(document, Mapping) else None
    return document


def _schema(job: Mapping[str, Any]) -> Mapping[str, Any]:
    path = ("storedModel", "modelMetaData", "inputSchema")
    schemas = _at(job, "referenceModel", *path) or _at(job, "model", *path)
    if not isinstance(schemas, list) or not schemas or not isinstance(schemas[0], Mapping):
        raise InputError(
            f"The job has no schema at referenceModel.{'.'.join(path)}. "
            "Add an extended input schema to the business model."
        )
    if len(schemas) > 1:
        raise InputError(f"The business model has {len(schemas)} input schemas. Keep one.")
    return schemas[0]


def _assets(entries: Any, *, is_additional: bool) -> list[Asset]:
    return [
        Asset(
            filename=name,
            is_weights=entry.get("assetRole") == "WEIGHTS_FILE",
            is_additional=is_additional,
            sha256=_sha256(entry),
            content=content if isinstance(content := entry.get("fileContent"), str) else None,
        )
        for entry in (entries if isinstance(entries, list) else ())
        if isinstance(name := _at(entry, "filename") or _at(entry, "name"), str)
    ]


def _sha256(entry: Mapping[str, Any]) -> str | None:
    kind = str(_at(entry, "contentHash", "hashType") or "SHA-256").upper().replace("-", "")
    digest = _at(entry, "contentHash", "hexString")
    return str(digest).strip().lower() if digest and kind == "SHA256" else None
