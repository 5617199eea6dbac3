"""The one error that bad input raises."""

from collections.abc import Iterable


class InputError(ValueError):
    """Something the user gave cannot be used. The message says where, why and what to do."""


def listing(items: Iterable[object], most: int = 6) -> str:
    """Quote the first few items for a message."""
    quoted = [f"'{item}'" for item in items]
    rest = f" and {len(quoted) - most} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + rest


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def describe(error: InputError | OSError | MemoryError) -> str:
    if isinstance(error, MemoryError):
        return f"There is not enough memory for this input. {error}".strip()
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}."
    return str(error)
