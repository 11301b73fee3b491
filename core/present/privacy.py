"""Keeps folders' names and secrets out of whatever is made for sending."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import fields, is_dataclass, replace
from typing import Any, TypeVar, cast

from butfor.core.environments.spec import EnvSpec

HIDDEN = "<secret>"
_SHORTEST_SOUGHT = 4
"""A shorter secret is hidden only beside its key, because it also occurs by chance."""
T = TypeVar("T")

_KEY = (
    r"(?:(?:api|access|private|secret|license|auth|signing)[_-]?key|passw(?:or)?d|passphrase"
    r"|secrets?(?![a-z])|credential|authorization)[\w-]*|token|pwd|auth|cookie"
)
_SECRET_KEY = re.compile(rf"(?:{_KEY})(?:\.|$)", re.IGNORECASE)
_VALUE = r"""(?:"[^"]*"|'[^']*'|[^\s,;&'")}\]]+)"""
_SECRET_IN_TEXT = re.compile(
    rf"""(?P<before>(?:{_KEY})(?:\s*=|["']\s*:)\s*|\bBearer\s+|[?&](?:key|sig\w*)=){_VALUE}"""
    r"|(?<=://)(?:[^\s/:]*:\S+|[^\s/]+)(?=@)"  # the user and password of a URL
    r"|\b(?:sk|pk|hf|gh[opsu]|xox\w)[_-](?=[\w-]*\d)[\w-]{16,}",  # some services' own prefixes
    re.IGNORECASE,
)

_WORD = r"""[^\s/\\'"<>|,;:()]+"""
_ROOT = r"(?<![\w/\\.~<)-])(?:[A-Za-z]:|~|\.\.?)?[/\\]+"
_FILE = r"[\w.=+-]+\.[A-Za-z]\w*"
_FOLDERS = re.compile(
    r"(?P<url>\b\w+://[^/\s]\S*)"
    rf"""|(?<=['"]){_ROOT}[^'"\n]{{1,300}}[/\\](?=[^'"/\\\n]+['"])"""
    # A folder's name may have spaces. Out of quotes, only a file's name after it shows that.
    rf"|{_ROOT}(?:(?:(?!{_FILE} ){_WORD} ){{0,3}}{_WORD}[/\\]+)+(?={_FILE})"
    rf"|{_ROOT}(?:{_WORD}[/\\]+)+(?={_WORD})"
    rf"|(?<![\w/\\.-])[\w.-]+[/\\](?:{_WORD}[/\\])*(?={_FILE})"
)


def public(value: T, spec: EnvSpec | None = None) -> T:
    """Text, or every text in a report or some JSON, with base names only and no secret.

    With the `spec`, its own secrets are found too where nothing marks them, as in an error.
    """
    secrets = secrets_of(spec) if spec else []
    cleaned = each_text(
        lambda text: _FOLDERS.sub(r"\g<url>", without_secrets(text, secrets)), value
    )
    return cast(T, cleaned)


def base_name(name: str) -> str:
    """For text that may be a path as a whole, such as an agent's name or an option's value."""
    parts = re.split(r"[/\\]", name.rstrip("/\\"))
    is_path = re.search(r"^[/\\.~]|^\w:[/\\]|\.[A-Za-z]|^([\w.=-]+[/\\]){2}", name)
    is_other = "://" in name or all(map(str.isdigit, parts))  # a URL, or a date
    return parts[-1] if is_path and not is_other else name


def without_secrets(text: str, secrets: list[str]) -> str:
    for secret in secrets:
        text = text.replace(secret, HIDDEN)
    return _SECRET_IN_TEXT.sub(rf"\g<before>{HIDDEN}", text)


def hidden(key: str, value: Any) -> Any:
    """An option's value with any secret in it replaced. `key` is dotted where tables are nested."""
    if isinstance(value, Mapping):
        return {name: hidden(f"{key}.{name}", part) for name, part in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(hidden(key, part) for part in value)
    if value is None or isinstance(value, bool | float) or (isinstance(value, str) and not value):
        return value
    long_key = key.lower().endswith("key") and re.fullmatch(r"(?=.*\d)\S{16,}", str(value))
    if long_key or _SECRET_KEY.search(key):
        return HIDDEN
    return without_secrets(value, []) if isinstance(value, str) else value


def secrets_of(spec: EnvSpec) -> list[str]:
    """The secrets among its options, longest first."""
    found = set[str]()
    for options in (spec.options, spec.reset_options, *(one.options for one in spec.wrappers)):
        for key, value in leaves(options, lists=True):
            if isinstance(value, str | int) and hidden(key, value) == HIDDEN:
                found |= {str(value), str(value).rpartition(" ")[2]}
            for match in _SECRET_IN_TEXT.finditer(str(value)):
                secret = match[0].removeprefix(match["before"] or "").strip("'\"")
                found |= {secret, secret.partition(":")[2]}
    sought = (secret for secret in found - {HIDDEN} if len(secret) >= _SHORTEST_SOUGHT)
    return sorted(sought, key=lambda secret: (-len(secret), secret))


def leaves(value: Any, key: str = "", lists: bool = False) -> Iterator[tuple[str, Any]]:
    """Each value in nested tables, and perhaps in lists too, with its dotted key."""
    if isinstance(value, Mapping):
        for name, part in value.items():
            yield from leaves(part, f"{key}.{name}".removeprefix("."), lists)
    elif lists and isinstance(value, list | tuple):
        for part in value:
            yield from leaves(part, key, lists)
    else:
        yield key, value


def each_text(change: Callable[[str], str], value: Any) -> Any:
    """Some JSON, or a dataclass such as a report, with every text in it changed."""
    if isinstance(value, Mapping):
        return {key: each_text(change, part) for key, part in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(each_text(change, part) for part in value)
    if is_dataclass(value) and not isinstance(value, type):
        parts = {part.name: each_text(change, getattr(value, part.name)) for part in fields(value)}
        return replace(value, **parts)
    return change(value) if isinstance(value, str) else value
