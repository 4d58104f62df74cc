"""Hashing files, and writing them so that a failure leaves the old one whole."""

import hashlib
import os
import time
import uuid
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from riskmon_core.errors import InputError

_SECONDS_TO_WRITE = 600


def file_sha256(*paths: Path) -> str:
    """The SHA-256 of the files' bytes, one after the other."""
    digest = hashlib.sha256()
    for path in paths:
        with path.open("rb") as file:
            while block := file.read(1 << 22):
                digest.update(block)
    return digest.hexdigest()


def write_atomically(path: Path, content: bytes) -> None:
    """Readers see the old file or the new one, never a part of either."""
    draft = path.with_name(f".{path.name[:40]}.{uuid.uuid4().hex}.tmp")
    try:
        with draft.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        raise InputError(
            f"Cannot write {path}: {error.strerror}. Make room there, or choose another path."
        ) from None
    finally:
        with suppress(OSError):
            draft.unlink()


def clear_drafts(folder: Path) -> None:
    """Those that a killed process left. A young one may be another's, still being written."""
    for draft in folder.glob(f".*.{'[0-9a-f]' * 32}.tmp"):
        with suppress(OSError):
            if time.time() - draft.stat().st_mtime > _SECONDS_TO_WRITE:
                draft.unlink()


def make_folder(folder: Path) -> Path:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(
            f"Cannot make the folder {folder}: {error.strerror}. Choose another for the results."
        ) from None
    return folder


def check_outputs(outputs: Iterable[Path], inputs: Iterable[Path]) -> None:
    """Refuse, before any work, an output that cannot be written or would replace an input."""
    taken = [path.resolve() for path in inputs]
    for output in outputs:
        try:
            target = output.resolve()
            is_special = target.exists() and not target.is_file()
        except (OSError, RuntimeError) as error:
            raise InputError(f"Cannot write {output}: {error}. Choose another path.") from None
        if any(target == path or path in target.parents for path in taken):
            raise InputError(
                f"The output {output} would overwrite or join another file of this run. "
                "Choose another path."
            )
        if is_special:
            raise InputError(f"The output {output} is not a regular file. Name a file to write.")
        if not target.parent.is_dir() or not os.access(target.parent, os.W_OK):
            raise InputError(
                f"The folder of {output} is missing or read-only. Create it, or choose another."
            )
        taken.append(target)
