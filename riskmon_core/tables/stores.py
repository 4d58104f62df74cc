"""Files and folders at an object store's URL, through `pyarrow.fs`."""

import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import PurePosixPath
from urllib.parse import urlsplit

import pyarrow.fs

from riskmon_core.errors import InputError
from riskmon_core.tables.folders import is_hidden, refuse_logs

SCHEMES = ("s3", "gs", "abfs", "abfss")
ADVICE = "Check the URL, and the store's keys, region and endpoint in the environment."


@dataclass(frozen=True)
class Objects:
    filesystem: pyarrow.fs.FileSystem
    files: list[PurePosixPath]
    folder: PurePosixPath | None


class Store:
    def __init__(self, url: str, what: str) -> None:
        parts = urlsplit(url)
        if parts.scheme not in SCHEMES:
            raise InputError(
                f"Cannot open {what}: a path's URL starts with {'://, '.join(SCHEMES)}://. Give a "
                "database as database and query, and download any other file."
            )
        if "?" in url or ":" in parts.netloc:
            raise InputError(
                f"Cannot open {what}: its URL has keys or options. Give those in the store's own "
                "environment variables, such as AWS_ACCESS_KEY_ID and AWS_ENDPOINT_URL."
            )
        self.url, self._what = url, what
        self.options: dict[str, str] = {}
        """What another client needs to reach the same store."""
        if parts.scheme == "s3":
            # Without a region, both clients would ask Amazon for one, whatever the endpoint.
            region = _variable("AWS_REGION", "AWS_DEFAULT_REGION") or "us-east-1"
            endpoint = _variable("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL")
            self._filesystem = pyarrow.fs.S3FileSystem(region=region, endpoint_override=endpoint)
            path = url.partition("://")[2]
            self.options["AWS_REGION"] = region
            if endpoint:
                is_plain = str(endpoint.startswith("http://")).lower()
                self.options |= {"AWS_ENDPOINT_URL": endpoint, "AWS_ALLOW_HTTP": is_plain}
        else:
            self._filesystem, path = pyarrow.fs.FileSystem.from_uri(url)
        self._path = PurePosixPath(path)

    def is_delta(self) -> bool:
        log = self._filesystem.get_file_info(str(self._path / "_delta_log"))
        return bool(log.type == pyarrow.fs.FileType.Directory)

    def objects(self) -> Objects:
        found = self._filesystem.get_file_info(str(self._path))
        if found.type == pyarrow.fs.FileType.NotFound:
            raise InputError(f"Cannot open {self._what}: there is no such file or folder. {ADVICE}")
        if found.is_file:
            return Objects(self._filesystem, [self._path], None)
        listed = self._filesystem.get_file_info(pyarrow.fs.FileSelector(found.path, recursive=True))
        inside = [PurePosixPath(entry.path) for entry in listed]
        near = inside + self._around_partition()
        refuse_logs(lambda log: any(path.match(log) for path in near), self._what)
        files = [
            path
            for path, entry in zip(inside, listed, strict=True)
            if entry.is_file
            and not any(map(is_hidden, path.relative_to(self._path).parts))
            and not path.name.endswith("_$folder$")  # Hadoop's stand-in for a folder
        ]
        return Objects(self._filesystem, sorted(files), self._path)

    def _around_partition(self) -> list[PurePosixPath]:
        """Where the log would be, if the folder were a part of a table that has one."""
        root = self._path
        while len(root.parts) > 1 and ("=" in root.name or root.name == "data"):
            root = root.parent
        found = []
        for folder in (root, root / "metadata") if root != self._path else ():
            with suppress(OSError):  # It is not there, or the keys reach only our folder.
                found += self._filesystem.get_file_info(pyarrow.fs.FileSelector(str(folder)))
        return [PurePosixPath(entry.path) for entry in found]


def _variable(*names: str) -> str | None:
    return next(filter(None, map(os.environ.get, names)), None)
