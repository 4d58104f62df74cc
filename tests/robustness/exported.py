"""The files of `benchmarks.formats_exporters`, each with the scores of its format's own engine."""

import atexit
import shutil
import tarfile
import tempfile
from pathlib import Path

import pandas as pd

from benchmarks.formats import ARCHIVE

FOLDER = Path(tempfile.mkdtemp())
atexit.register(shutil.rmtree, FOLDER)
with tarfile.open(ARCHIVE) as archive:
    archive.extractall(FOLDER, filter="data")
ROWS = pd.read_csv(FOLDER / "rows.csv")
TYPED = ARCHIVE.with_name("typed.csv")


def altered(name, folder, *pairs):
    """A copy of a text file, in which the first of each pair is replaced once by the second."""
    text = (TYPED if name == TYPED.name else FOLDER / name).read_text(encoding="utf-8")
    for old, new in zip(pairs[::2], pairs[1::2], strict=True):
        assert old in text
        text = text.replace(old, new, 1)
    (path := folder / name).write_text(text, encoding="utf-8")
    return path
