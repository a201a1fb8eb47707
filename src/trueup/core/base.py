"""The base class of the frozen types, digests and the clock."""

import hashlib
from collections.abc import Callable, Iterable
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Self

import rfc8785
from pydantic import BaseModel, ConfigDict

Scalar = str | int | float | bool | None


class Frozen(BaseModel):
    # A command uses few of the types, and building them all took a fifth of its start.
    model_config = ConfigDict(frozen=True, defer_build=True)

    def but(self, **changes: Any) -> Self:
        return self.model_copy(update=changes)


def digest(value: Any) -> str:
    """SHA-256 of a JSON value in canonical form, so that key order and spacing do not count."""
    return hashlib.sha256(rfc8785.dumps(value)).hexdigest()


def digest_of_code(files: Iterable[Path]) -> str:
    """Of the code behind a cache's entries, so that nobody has to remember a format number."""
    return hashlib.sha256(b"".join(file.read_bytes() for file in sorted(files))).hexdigest()[:16]


def utc_now() -> datetime:
    return datetime.now(UTC)


Progress = Callable[[str], None]


def quiet(text: str) -> None:
    """For callers that show no progress."""
