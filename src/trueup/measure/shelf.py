"""Puts plain values in a lab's cache, for one warehouse and one release of trueup."""

import io
import pickle
from functools import cache
from pathlib import Path
from typing import Any

from trueup.core.base import digest_of_code
from trueup.measure.lab import Lab

_PLAIN = {"datetime": ("date", "datetime", "timedelta", "timezone"), "decimal": ("Decimal",)}
_DECIDING = ("measure", "detect", "diagnose", "catalog/coverage", "scan", "sql")


class _Reader(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        """So that a file from somebody else's hands can run nothing."""
        if name not in _PLAIN.get(module, ()):
            raise pickle.UnpicklingError(f"{module}.{name} is not a plain value")
        return super().find_class(module, name)


def recall(lab: Lab, slot: str, key: str) -> Any:
    """None unless the slot was last filled under this key."""
    shelf = lab.options.cache
    stored = shelf and shelf.get(f"{lab.warehouse.identity} {slot}", _release() + key)
    try:
        return _Reader(io.BytesIO(stored)).load() if stored else None
    except pickle.UnpicklingError:
        return None


def shelve(lab: Lab, slot: str, key: str, value: object) -> None:
    if shelf := lab.options.cache:
        shelf.put(f"{lab.warehouse.identity} {slot}", _release() + key, pickle.dumps(value))


@cache
def _release() -> str:
    home = Path(__file__).parent.parent
    return digest_of_code(file for folder in _DECIDING for file in (home / folder).rglob("*.py"))
