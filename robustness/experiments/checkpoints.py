"""One stage's folder of checkpoints.

The chunk files alone say what is done. The chunk manifest reports it, and may lag or be lost.
"""

import hashlib
import json
from collections.abc import Mapping
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from riskmon_core.errors import InputError
from riskmon_core.files import write_atomically
from robustness.engine.strict_json import plain, to_json
from robustness.engine.worker import joined
from robustness.experiments.chunk_files import holds_the_same, read_chunk, write_chunk
from robustness.metrics.base import Columns
from robustness.study import Sample

FORMAT_VERSION = 1
REVISION = {"revision": 4}
"""Of the computation. Raise it with any change that can move a number in a chunk."""
MAX_CHUNKS = 100_000
_HASHED = {"train_sha256": "the training data", "test_sha256": "the test data"}
_CHUNK_SCHEMA = pa.schema(
    [(name, pa.int64()) for name in ("chunk_id", "start_row", "end_row")]
    + [("status", pa.string()), ("attempts", pa.int64())]
    + [(name, pa.string()) for name in ("started_at", "completed_at", "error_message")]
)


def timestamp() -> str:
    return datetime.now(timezone.utc).isoformat(timespec="seconds")


class Checkpoints:
    """Construction only reads, and refuses checkpoints that were made with other `settings`."""

    def __init__(
        self,
        folder: Path,
        settings: Mapping[str, Any],
        sample: Sample,
        chunk_size: int,
        restart: bool,
    ) -> None:
        self.folder, self.sample, self.restart = folder, sample, restart
        settings = plain(settings)
        earlier = {} if restart else self._earlier_manifest(settings)
        identity = json.dumps([settings, sample.ids.tolist()], sort_keys=True)
        self.manifest = {
            "format_version": FORMAT_VERSION,
            "run_root": str(folder.parent),
            "config_hash": hashlib.sha256(identity.encode()).hexdigest(),
            "seed": settings["experiment"]["random_seed"],
            # A resumed run keeps its cuts, so that its finished chunks still fit.
            "chunk_size": earlier.get("chunk_size", chunk_size),
            "created_at": earlier.get("created_at", timestamp()),
            "settings": settings,
        }
        self.older: list[dict[str, Any]] = []
        """The finished chunks of an earlier revision."""
        self.chunks = self._chunk_records()

    def begin(self) -> None:
        (self.folder / "chunks").mkdir(parents=True, exist_ok=True)
        for pattern in (".*.tmp", "chunks/.*.tmp", *["chunks/chunk_*.json"] * self.restart):
            for path in self.folder.glob(pattern):
                path.unlink()
        self.set_status("running")
        is_chosen = np.arange(len(self.sample.ids)) < self.sample.n_chosen
        groups = np.where(is_chosen, self.sample.group, self.sample.extras)
        rows = pa.table({"instance_id": self.sample.ids, "group": groups})
        _write_table(self.folder / "sampled_instances.parquet", rows)

    def with_status(self, status: str) -> list[dict[str, Any]]:
        return [chunk for chunk in self.chunks if chunk["status"] == status]

    def start(self, chunk: dict[str, Any]) -> None:
        chunk.update(status="running", attempts=chunk["attempts"] + 1, started_at=timestamp())

    def finish(self, chunk: dict[str, Any], columns: Columns) -> None:
        write_chunk(self._path(chunk), self._heading(chunk) | REVISION, columns)
        chunk.update(status="done", completed_at=timestamp())

    def holds(self, chunk: dict[str, Any], columns: Columns) -> bool:
        stored = read_chunk(self._path(chunk), self._heading(chunk))
        return stored is not None and holds_the_same(stored, columns)

    def discard_older(self) -> None:
        for chunk in self.older:
            self._path(chunk).unlink(missing_ok=True)
            chunk.update(status="pending", completed_at=None)
        self.older = []

    def columns(self) -> Columns:
        parts = []
        for chunk in self.chunks:
            if (columns := read_chunk(self._path(chunk), self._heading(chunk))) is None:
                raise InputError(f"{self._path(chunk)} changed during the run. Run it again.")
            parts.append(columns)
        return joined(parts)

    def set_status(self, status: str, **details: str) -> None:
        manifest = self.manifest | {"status": status, "updated_at": timestamp()} | details
        self.save_chunk_manifest()
        write_atomically(self.folder / "run_manifest.json", to_json(manifest, indent=1))

    def save_chunk_manifest(self) -> None:
        table = pa.Table.from_pylist(self.chunks, _CHUNK_SCHEMA)
        _write_table(self.folder / "chunk_manifest.parquet", table)

    def _earlier_manifest(self, settings: dict[str, Any]) -> dict[str, Any]:
        try:
            earlier = json.loads((self.folder / "run_manifest.json").read_bytes())
            version, size = earlier["format_version"], earlier["chunk_size"]
            changes = differences(earlier["settings"], settings)
        except (OSError, ValueError, TypeError, KeyError):
            # Nothing is at risk: each chunk carries the hash of its settings.
            return {}
        if version != FORMAT_VERSION:
            changes = [f"their format is version {version}, from another release"]
        if changes:
            more = f"; and {len(changes) - 8} more" if len(changes) > 8 else ""
            raise InputError(
                f"The checkpoints in {self.folder} cannot be resumed: {'; '.join(changes[:8])}"
                f"{more}. Undo that, choose another run_id, or start over with --restart."
            )
        return earlier if type(size) is int and size > 0 else {}

    def _chunk_records(self) -> list[dict[str, Any]]:
        n_rows, size = len(self.sample.ids), self.manifest["chunk_size"]
        if n_rows > size * MAX_CHUNKS:
            raise InputError(f"A stage may have {MAX_CHUNKS:,} chunks. Raise chunk_size.")
        history = {} if self.restart else self._history()
        records = []
        for chunk_id, start in enumerate(range(0, n_rows, size)):
            chunk: dict[str, Any] = {"attempts": 0, **history.get(chunk_id, {})}
            chunk.update(chunk_id=chunk_id, start_row=start, end_row=min(start + size, n_rows))
            path, heading = self._path(chunk), self._heading(chunk)
            if not self.restart and read_chunk(path, heading | REVISION):
                chunk.update(status="done", error_message=None)
            elif not self.restart and read_chunk(path, heading):
                chunk.update(status="done", error_message=None)
                self.older.append(chunk)
            else:
                chunk.update(status="pending", completed_at=None, error_message=None)
            records.append(chunk)
        return records

    def _history(self) -> dict[int, dict[str, Any]]:
        try:
            table = pq.ParquetFile(self.folder / "chunk_manifest.parquet").read()
            return {chunk["chunk_id"]: chunk for chunk in table.cast(_CHUNK_SCHEMA).to_pylist()}
        except (OSError, ValueError, pa.ArrowException):
            return {}

    def _path(self, chunk: dict[str, Any]) -> Path:
        return self.folder / "chunks" / f"chunk_{chunk['chunk_id']}.json"

    def _heading(self, chunk: dict[str, Any]) -> dict[str, Any]:
        return {
            "format_version": FORMAT_VERSION,
            "config_hash": self.manifest["config_hash"],
            "chunk_id": chunk["chunk_id"],
            "instance_ids": self.sample.ids[chunk["start_row"] : chunk["end_row"]].tolist(),
        }


def differences(was: Any, now: Any, key: str = "") -> list[str]:
    """A phrase for each setting that changed."""
    if isinstance(was, dict) and isinstance(now, dict):
        return [
            change
            for name in sorted(was.keys() | now.keys())
            for change in differences(was.get(name), now.get(name), f"{key}.{name}".lstrip("."))
        ]
    if was == now:
        return []
    if key.endswith("_sha256"):
        return [f"the content of {_HASHED.get(key, 'the model')} changed"]
    if was is None and isinstance(now, dict):
        return [f"{key} was added"]
    if now is None and isinstance(was, dict):
        return [f"{key} was removed"]
    return [f"{key} was {was!r:.80} and is now {now!r:.80}"]


def _write_table(path: Path, table: pa.Table) -> None:
    buffer = pa.BufferOutputStream()
    pq.write_table(table.replace_schema_metadata({"format_version": str(FORMAT_VERSION)}), buffer)
    write_atomically(path, buffer.getvalue().to_pybytes())
