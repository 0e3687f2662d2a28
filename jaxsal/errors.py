"""The one exception that users are meant to read."""


class InputError(ValueError):
    """A file, setting or array cannot be used. The message is one line and names the cause."""


def require(condition: object, message: str) -> None:
    """Raise `InputError(message)` unless `condition` holds."""
    if not condition:
        raise InputError(message)


def first_line(error: BaseException) -> str:
    """What a library's exception says, short enough to quote in a message of ours."""
    return next(iter(str(error).strip().splitlines()), type(error).__name__)
