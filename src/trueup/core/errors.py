"""Errors a user can act on. Each names its cause and the next step, and carries its exit status."""

from collections.abc import Iterable
from difflib import get_close_matches
from errno import EDQUOT, EFBIG, ENOSPC


class TrueupError(Exception):
    exit_status = 3


class RefusedError(TrueupError):
    """The gate said no."""

    exit_status = 1


class ForbiddenError(RefusedError):
    """Somebody else might be allowed."""


class StaleError(RefusedError):
    """A plan or its approval no longer fits the facts, so it can never run."""


class HeldError(RefusedError):
    """A halt or a freeze is in the way. The plan may go on once that is over."""


class CancelledError(RefusedError):
    """Somebody cancelled the task."""


class InputError(TrueupError):
    """Bad usage, configuration or input."""

    exit_status = 2


class ConfigError(InputError):
    """trueup.yml cannot be read, which is no fault of a server's caller."""


class NoDriverError(InputError):
    """trueup cannot query this kind of warehouse. What rests on dbt's artifacts still works."""


class NotFoundError(InputError):
    """No record or asset has that name."""


class UnavailableError(TrueupError):
    """A system that trueup needs cannot be reached, or is locked."""


class BusyError(UnavailableError):
    """Another trueup process holds the lock."""


class QueryError(TrueupError):
    """One query failed; others may still work. The message holds no table values."""


class BudgetError(TrueupError):
    """A query ran past its time-out, or the budget is used up. It says nothing about the data."""


class DailyLimitError(BudgetError):
    """A query would go past what all of a day's scans may use."""


class NotIsolatedError(TrueupError):
    """There is no target on which dbt could build without a risk to production."""


class DbtError(TrueupError):
    """dbt ran and failed."""


def error_named(name: str, message: str) -> TrueupError:
    """The error that another process stored."""
    kind = globals().get(name)
    known = isinstance(kind, type) and issubclass(kind, TrueupError)
    return kind(message) if kind and known else TrueupError(message)


def no_room(error: BaseException) -> str | None:
    """The words for a full disk. A write that fails for it seldom names its file."""
    if not (isinstance(error, OSError) and error.errno in (ENOSPC, EDQUOT, EFBIG)):
        return None
    where = error.filename or "a file in .trueup/, the project or the temporary folder"
    return f"Cannot write {where}: {error.strerror}. Free space, and try again."


def suggest(word: str, choices: Iterable[str]) -> str:
    """A ' Did you mean ...?' sentence to end a message with, or nothing."""
    close = get_close_matches(word, sorted(set(choices)), n=3, cutoff=0.6)
    return f" Did you mean {', '.join(close)}?" if close else ""
