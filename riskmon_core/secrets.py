"""Taking values from the environment, and keeping them out of messages."""

import os
import re
from collections.abc import Iterable
from urllib.parse import quote

from riskmon_core.errors import InputError

_VARIABLE = re.compile(r"\$\{(\w+)\}")
_OF_A_SECRET = "secret|key|token|password|passwd|pwd|credential|sig"
_WRITTEN_OUT = re.compile(
    rf"://[^/:@]*:(?!\$\{{\w+\}}@)[^@]*@|({_OF_A_SECRET})(=|%3D)(?!\$\{{)", re.IGNORECASE
)
_SHORTEST_KEY = 8


def holds_a_secret(url: str) -> bool:
    """Whether a password or a key is written in it, in place of a variable."""
    return bool(_WRITTEN_OUT.search(url))


def expanded(template: str, what: str, *, is_url: bool = False) -> str:
    """With each `${NAME}` replaced. As a URL's user, password or option, a value is escaped."""

    def value(found: re.Match[str]) -> str:
        if not (text := os.environ.get(found[1], "").strip("\r\n")):
            raise InputError(f"Cannot open {what}: set the environment variable {found[1]}.")
        before, after = template[: found.start()], template[found.end() :]
        is_part = "://" in before and ("@" in after or before.endswith("="))
        return quote(text, safe="") if is_url and is_part else text

    return _VARIABLE.sub(value, template)


def values_in(template: str) -> list[str]:
    return [os.environ.get(name, "").strip("\r\n") for name in _VARIABLE.findall(template)]


def without_secrets(message: object, known: Iterable[str | None] = ()) -> str:
    """A library's message, without the known secrets and any that a client may have picked up."""
    ambient = (
        value
        for name, value in os.environ.items()
        if len(value) >= _SHORTEST_KEY and re.search(_OF_A_SECRET, name, re.IGNORECASE)
    )
    secrets = {form for one in (*known, *ambient) if one for form in (one, quote(one, safe=""))}
    text = str(message)
    for secret in sorted(secrets, key=len, reverse=True):
        text = text.replace(secret, "***")
    return text
