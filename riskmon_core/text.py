"""Turning a file's bytes into text."""

from pathlib import Path

from riskmon_core.errors import InputError


def read_utf8(path: Path, what: str) -> bytes:
    """The whole file, unpacked if its name ends in .gz."""
    if path.suffix.lower() != ".gz":
        return as_utf8(path.read_bytes(), what)
    import pyarrow as pa

    with pa.input_stream(path, compression="gzip") as stream:
        return as_utf8(stream.read(), what)


def as_utf8(content: bytes, what: str) -> bytes:
    """From the encoding that a byte-order mark names, else UTF-8, else Windows-1252."""
    from bs4 import UnicodeDammit

    if not content:
        return content
    decoded = UnicodeDammit(content, user_encodings=["utf-8", "windows-1252"])
    encoding = decoded.original_encoding or ""
    if decoded.contains_replacement_characters or not encoding.startswith(("utf-", "windows-1252")):
        raise InputError(
            f"Cannot read {what}: it is not UTF-8, UTF-16 or Windows-1252. Save it as UTF-8."
        )
    return decoded.markup if encoding == "utf-8" else (decoded.unicode_markup or "").encode()
