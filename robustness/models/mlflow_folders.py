"""An MLflow folder, read through the library's own file inside it. None of its code is run."""

import json
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from riskmon_core.documents import parse_json, read_yaml
from riskmon_core.errors import InputError, listing
from riskmon_core.limits import MAX_JSON_BYTES

MANIFEST = "MLmodel"
FILE_KEYS = {
    "sklearn": "pickled_model",
    **dict.fromkeys(("xgboost", "lightgbm", "catboost", "statsmodels", "onnx"), "data"),
}


class Delivered(NamedTuple):
    file: Path
    flavour: str | None = None
    names: tuple[str, ...] | None = None
    """The columns in a folder's signature."""


def delivered(path: Path) -> Delivered:
    """The file that holds the model: the path itself, unless that is an MLflow folder."""
    if not path.is_dir() and path.name != MANIFEST:
        return Delivered(path)
    folder = path if path.is_dir() else path.parent
    if not (folder / MANIFEST).is_file():
        raise InputError(
            f"The folder {folder} has no {MANIFEST} file. Give the model's file, or the folder "
            "that MLflow saved."
        )
    manifest = _mapping(read_yaml(folder / MANIFEST, "the MLflow model"))
    flavours = _mapping(manifest.get("flavors"))
    if (flavour := next((name for name in FILE_KEYS if name in flavours), None)) is None:
        raise InputError(
            f"The MLflow model {folder} has the flavors {listing(flavours) or 'of no library'}, "
            f"and its code is not run. Log it with one of {listing(FILE_KEYS)}, or load it "
            "yourself and pass the object in Python."
        )
    name = str(_mapping(flavours[flavour]).get(FILE_KEYS[flavour])).replace("\0", "")
    if folder.resolve() not in (file := folder / name).resolve().parents or not file.is_file():
        raise InputError(
            f"The MLflow model {folder} names {name!r:.200}, which is no file inside it. Copy the "
            "whole folder again."
        )
    inputs = _mapping(manifest.get("signature")).get("inputs")
    columns = parse_json(inputs, "the MLflow signature") if isinstance(inputs, str) else None
    names = [_mapping(one).get("name") for one in columns] if isinstance(columns, list) else []
    is_named = names and all(isinstance(name, str) for name in names)
    return Delivered(file, flavour, tuple(map(str, names)) if is_named else None)


@contextmanager
def readable_file(model: Delivered) -> Iterator[Path]:
    """A LightGBM estimator is saved with skops, but its booster is text that needs no trust."""
    if model.flavour != "lightgbm" or not zipfile.is_zipfile(model.file):
        yield model.file
        return
    boosters = []

    def collect(node: dict[str, Any]) -> None:
        if str(node.get("content"))[:7] == '"tree\\n':
            boosters.append(json.loads(node["content"]))

    with zipfile.ZipFile(model.file) as archive, archive.open("schema.json") as schema:
        json.loads(schema.read(MAX_JSON_BYTES), object_hook=collect)
    with TemporaryDirectory(prefix="riskmon-") as folder:
        (file := Path(folder, "model.txt")).write_text("".join(boosters), encoding="utf-8")
        yield file if len(boosters) == 1 else model.file


def _mapping(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}
