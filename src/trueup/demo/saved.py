"""Where a demo's estates are kept, and the record by which they are opened again."""

import os
import tempfile
from datetime import date
from pathlib import Path

from pydantic import ValidationError

from trueup.core.base import Frozen
from trueup.core.errors import InputError

_FILE = "demo.json"


class Saved(Frozen):
    last_day: date
    on_postgres: bool  # the URL is not kept, since it may hold a password


def save(root: Path, saved: Saved) -> None:
    """Once the estates are whole, so that an interrupted demo is never reopened."""
    (root / _FILE).write_text(saved.model_dump_json())


def load(root: Path) -> Saved | None:
    try:
        return Saved.model_validate_json((root / _FILE).read_bytes())
    except (OSError, ValidationError):
        return None


def latest() -> Path | None:
    """Of those in the user's cache."""
    whole = (file for file in _cache().glob(f"demo-*/{_FILE}") if load(file.parent))
    newest = max(whole, key=lambda file: file.stat().st_mtime, default=None)
    return newest.parent if newest else None


def new_folder() -> Path:
    try:
        _cache().mkdir(parents=True, exist_ok=True)
        return Path(tempfile.mkdtemp(prefix="demo-", dir=_cache()))
    except OSError as error:
        raise InputError(
            f"Cannot write to {_cache()}: {error.strerror}. Name a folder with --dir."
        ) from None


def _cache() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "trueup"
