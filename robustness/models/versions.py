"""Files from a newer release of their library, which can load quietly and predict wrongly."""

import re
from importlib import import_module
from pathlib import Path

from riskmon_core.errors import InputError

_PROJECTS = {"sklearn": "scikit-learn"}
# In XGBoost's UBJSON a key follows its length, and the release closes the document.
_UBJSON_KEY = re.compile(rb"L\x00{7}([\x01-\x40])(?=([a-z_]+))")
_UBJSON_RELEASE = re.compile(rb"\x07version\[(?:#L\x00{7}\x03)?i(.)i(.)i(.)\]?\}", re.DOTALL)
_JSON_RELEASE = re.compile(rb'"version"\s*:\s*\[\s*(\d+),\s*(\d+),\s*(\d+)')
_PICKLED_BOOSTER = re.compile(rb"\x05Model(?=\{L\x00{7}\x07learner)")


def release(version: str) -> tuple[int, ...]:
    """The major and the minor number. A patch changes no format."""
    return tuple(map(int, re.findall(r"\d+", version)[:2]))


def is_newer(saved: str | None, package: str) -> bool:
    return bool(saved and release(saved) > release(import_module(package).__version__))


def too_new(path: object, package: str, saved: str | None) -> InputError:
    name, installed = _PROJECTS.get(package, package), import_module(package).__version__
    return InputError(
        f"The model file {path} was saved by {name} {saved}, and the installed {name} {installed} "
        f"could misread it. Install that release, or fit and save the model with {installed}."
    )


def xgboost_release(document: bytes) -> str | None:
    if found := _UBJSON_RELEASE.search(document):
        return ".".join(str(ord(number)) for number in found.groups())
    found = _JSON_RELEASE.search(document)
    return found and b".".join(found.groups()).decode()


def check_xgboost(path: Path, document: bytes) -> None:
    """A newer model is read if the installed release keeps every field of it."""
    if is_newer(saved := xgboost_release(document), "xgboost"):
        from xgboost import Booster

        kept = Booster({"nthread": 1}, model_file=bytearray(document)).save_raw("ubj")
        if _fields(document) - _fields(bytes(kept)):
            raise too_new(path, "xgboost", saved)


def check_pickled_xgboost(path: Path) -> None:
    """A pickle or a skops file holds each booster's own document, unless it is compressed."""
    content = path.read_bytes()
    for start in _PICKLED_BOOSTER.finditer(content):
        if end := _UBJSON_RELEASE.search(content, start.end()):
            check_xgboost(path, content[start.end() : end.end()])


def _fields(document: bytes) -> set[bytes]:
    if not document.startswith(b"{L"):
        return set(re.findall(rb'"([a-z_]+)"\s*:', document))
    keys = _UBJSON_KEY.findall(document)
    return {key[: ord(length)] for length, key in keys if len(key) >= ord(length)}
