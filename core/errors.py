"""The one error type that users are meant to read."""

import difflib
import os
import shlex
from collections.abc import Iterable
from numbers import Integral


class ButforError(ValueError):
    """Something the user can mend. The message is one line that names the cause and the remedy."""


class SpoiltWeights(ButforError):
    """A network holds NaN or infinity."""


def in_plain_words(error: BaseException) -> str:
    """One line for any error: ours as written, others with their type."""
    text = " ".join(str(error).split())
    if isinstance(error, ButforError):
        return text
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}."
    return f"{type(error).__name__}: {text}" if text else type(error).__name__


def hint(word: str, known: Iterable[str]) -> str:
    """Suggests the name that was probably meant. It ends in a space, or is empty."""
    close = difflib.get_close_matches(word, list(known), 1, cutoff=0.7)
    return f"Did you mean {close[0]}? " if close else ""


def check_whole(name: str, value: object, least: int, most: int) -> None:
    """For the arguments of the Python functions. A command checks its flags itself."""
    if not (isinstance(value, Integral) and least <= int(value) <= most):
        raise ButforError(f"{name} must be a whole number from {least} to {most:,}, not {value!r}.")


def as_typed(*words: str) -> str:
    """Words quoted for the user's shell. Windows' Command Prompt knows only double quotes."""
    if os.name != "nt":
        return shlex.join(words)
    escaped = (word.replace('"', '\\"') for word in words)
    return " ".join(word if shlex.quote(word) == word else f'"{word}"' for word in escaped)
