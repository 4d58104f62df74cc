"""Reading JSON and YAML documents: schemas, jobs, parameters, configs and results."""

import json
import re
from collections import Counter
from pathlib import Path
from typing import Any

import yaml

from riskmon_core import limits
from riskmon_core.errors import InputError
from riskmon_core.text import as_utf8

_YAML_ADVICE = {
    "another document": "Keep one document, with no line of --- inside it.",
    "escape": "Put text with a backslash in single quotes.",
    "constructor for the tag": "Remove the tag, or put a value that starts with ! in quotes.",
    "alias": "Put a value that starts with * in quotes.",
    "unhashable": "Put a value that starts with {{ in quotes, and use plain words as keys.",
    "": "Indent with spaces, put a plain space after each colon, close each quote and bracket, "
    "and put text with special signs in quotes.",
}


class _DecimalLoader(yaml.SafeLoader):
    """YAML 1.1 reads 030 as 24, and 1:30 as 90. Here they stay text, as 08 does."""

    def construct_whole_number(self, node: yaml.ScalarNode) -> int | str:
        is_text = re.match(r"[-+]?0[\d_]|.*:", node.value)
        return str(node.value) if is_text else self.construct_yaml_int(node)


_DecimalLoader.add_constructor("tag:yaml.org,2002:int", _DecimalLoader.construct_whole_number)


def read_json(path: str | Path, what: str) -> Any:
    return parse_json(_read_text(Path(path), what, limits.MAX_JSON_BYTES), f"{what} {path}")


def parse_json(text: str, what: str) -> Any:
    if len(text) > limits.MAX_JSON_BYTES:
        raise InputError(_too_large(what, limits.MAX_JSON_BYTES))

    def as_object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        members = dict(pairs)
        if len(members) < len(pairs):
            _refuse_repeats([key for key, _ in pairs], what)
        return members

    try:
        document = json.loads(text, object_pairs_hook=as_object)
    except RecursionError:
        raise InputError(_too_deep(what)) from None
    except InputError:
        raise
    except ValueError as error:
        raise InputError(
            f"Cannot read {what} as JSON: {error}. "
            "JSON takes no comments, code fences or trailing commas."
        ) from None
    _check_shape(document, what, limits.MAX_DOCUMENT_VALUES)
    return document


def read_yaml(path: str | Path, what: str) -> Any:
    text = _read_text(Path(path), what, limits.MAX_YAML_BYTES)
    what = f"{what} {path}"
    try:
        # Aliases are counted on the node graph, since building merge keys already expands them.
        _check_shape(yaml.compose(text, yaml.SafeLoader), what, limits.MAX_YAML_VALUES)
        return yaml.load(text, _DecimalLoader)
    except RecursionError:
        raise InputError(_too_deep(what)) from None
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        advice = next(fix for sign, fix in _YAML_ADVICE.items() if sign in str(error.problem))
        raise InputError(f"Cannot read {what} as YAML{line}: {error.problem}. {advice}") from None
    except InputError:
        raise
    except yaml.reader.ReaderError as error:
        raise InputError(
            f"Cannot read {what} as YAML, line {text.count(chr(10), 0, error.position) + 1}: "
            "it holds a control character. Remove it."
        ) from None
    except (ValueError, LookupError, AttributeError, TypeError, OverflowError):
        # PyYAML lets through whatever Python raises for a value such as 2024-13-45 or !!int x.
        raise InputError(
            f"Cannot read {what} as YAML: a value is not the date, number or boolean that it "
            "looks like or is tagged as. Correct it, or put it in quotes without a tag."
        ) from None


def _read_text(path: Path, what: str, most_bytes: int) -> str:
    try:
        with path.open("rb") as file:
            content = file.read(most_bytes + 1)
    except OSError as error:
        raise InputError(f"Cannot open {what} {path}: {error.strerror}. Check the path.") from None
    if len(content) > most_bytes:
        raise InputError(_too_large(f"{what} {path}", most_bytes))
    text = as_utf8(content, f"{what} {path}").decode()
    if not text.strip():
        raise InputError(f"Cannot read {what} {path}: the file is empty.")
    return text


def _check_shape(document: Any, what: str, most_values: int) -> None:
    """Walk level by level, so that aliases and cycles cost no more than the limits allow."""
    level, seen = [document], 0
    for _ in range(limits.MAX_NESTING):
        below: list[Any] = []
        for value in level:
            below.extend(_children(value, what))
            if seen + len(below) > most_values:
                raise InputError(
                    f"Cannot read {what}: it holds over {most_values:,} values, aliases expanded."
                )
        if not below:
            return
        level, seen = below, seen + len(below)
    raise InputError(_too_deep(what))


def _children(value: Any, what: str) -> Any:
    if isinstance(value, dict):
        return value.values()
    if isinstance(value, list):
        return value
    if isinstance(value, yaml.MappingNode):
        names = [key.value for key, _ in value.value if isinstance(key, yaml.ScalarNode)]
        _refuse_repeats([name for name in names if name != "<<"], what)
        return [node for pair in value.value for node in pair]
    return value.value if isinstance(value, yaml.SequenceNode) else ()


def _refuse_repeats(keys: list[str], what: str) -> None:
    for key, count in Counter(keys).most_common(1):
        if count > 1:
            raise InputError(f"In {what}, the key {key[:80]!r} is given twice. Keep one.")


def _too_deep(what: str) -> str:
    return f"Cannot read {what}: it is nested more than {limits.MAX_NESTING} levels deep."


def _too_large(what: str, most_bytes: int) -> str:
    return f"Cannot read {what}: it is over {most_bytes >> 20} MB. Is it the right file?"
