"""Finding the model file that a job speaks of, and checking that it is that file."""

import base64
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePath

from monitors.modelop.job import Asset, Job
from riskmon_core.errors import InputError, listing
from riskmon_core.files import file_sha256

PLAIN_SUFFIXES = (".json", ".txt", ".xml", ".csv", ".tsv", ".xlsx", ".xlsm", ".xls")


@contextmanager
def find_model(job: Job, folder: Path, given: object = None) -> Iterator[object]:
    """The model to explain, or None: `given`, else one that the job names in `folder`."""
    with tempfile.TemporaryDirectory(prefix="riskmon-") as scratch:
        if given is None:
            model, name = _named_by_job(job, folder, Path(scratch))
        elif isinstance(given, str | PurePath):
            model, name = Path(given), Path(given).name
        else:
            yield given
            return
        if model is not None:
            _check(model, name, job)
        yield model


def _named_by_job(job: Job, folder: Path, scratch: Path) -> tuple[Path | None, str]:
    if job.params.robustness is False:
        return None, ""
    name = job.params.model_file or _attached_name(job)
    if name:
        path = _inside(folder, name)
        inline = [a.content for a in job.assets if a.filename == name and a.content]
        is_inline = inline and not path.is_file()
        return _unpack(inline[0], scratch / path.name) if is_inline else path, name
    # Nobody attached the business model's own weights, so they serve only if they are at hand.
    for asset in filter(_is_loadable, _model_assets(job)):
        path = _inside(folder, PurePath(asset.filename).name)
        if path.is_file():
            return path, asset.filename
        if asset.content and path.suffix.lower() not in PLAIN_SUFFIXES:
            return _unpack(asset.content, scratch / path.name), asset.filename
    return None, ""


def _attached_name(job: Job) -> str | None:
    names = sorted({asset.filename for asset in _model_assets(job) if asset.is_additional})
    if len(names) > 1:
        raise InputError(
            f"The job has several model files, {listing(names)}. "
            "Name one in the parameter model_file."
        )
    return names[0] if names else None


def _model_assets(job: Job) -> list[Asset]:
    return [a for a in job.assets if a.is_weights or (a.is_additional and _is_loadable(a))]


def _is_loadable(asset: Asset) -> bool:
    from robustness.models import MODEL_SUFFIXES

    # Other additional assets are often text or tables, so those count only as declared weights.
    suffix = PurePath(asset.filename).suffix.lower()
    return suffix in MODEL_SUFFIXES and (asset.is_weights or suffix not in PLAIN_SUFFIXES)


def _inside(folder: Path, name: str) -> Path:
    try:
        path = (folder / name).resolve()
        if folder.resolve() in path.parents:
            path.is_file()
            return path
    except (OSError, ValueError):
        pass
    raise InputError(
        f"The model file {name!r:.200} is not a file name inside the folder {folder.resolve()}. "
        "Put the file there, and name it by its path from that folder."
    )


def _unpack(content: str, path: Path) -> Path:
    try:
        path.write_bytes(base64.b64decode(content))
    except ValueError:
        raise InputError(f"The job's fileContent for {path.name!r} is not base64.") from None
    return path


def _check(model: Path, name: str, job: Job) -> None:
    from robustness.models.mlflow_folders import delivered

    if not model.exists():
        raise InputError(f"Cannot open the model file {model}: there is no such file.")
    if (file := delivered(model).file) != model:
        model, name = file, file.name
    listed = [asset for asset in job.assets if asset.sha256]
    same_name = {a.sha256 for a in listed if PurePath(a.filename).name == PurePath(name).name}
    # A renamed copy must still be one of the files that the job lists as the model.
    any_model = {a.sha256 for a in _model_assets(job) if a.sha256 and _is_loadable(a)}
    actual = file_sha256(model)
    if same_name - {actual} or (not same_name and any_model and actual not in any_model):
        raise InputError(
            f"The model file {name!r} has SHA-256 {actual}, but the job lists "
            f"{listing(sorted(map(str, (same_name or any_model) - {actual})))}. "
            "Give the file that the job lists, or update the job."
        )
