"""The one error type that users are meant to read."""


class ButforError(ValueError):
    """Something the user can mend. The message is one line that names the cause and the remedy."""


def in_plain_words(error: BaseException) -> str:
    """One line for any error: ours as written, others with their type."""
    text = " ".join(str(error).split())
    if isinstance(error, ButforError):
        return text
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}."
    return f"{type(error).__name__}: {text}" if text else type(error).__name__
