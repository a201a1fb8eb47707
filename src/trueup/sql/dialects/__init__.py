"""What differs between engines. Each has a module here, named as sqlglot names its dialect."""

from functools import cache
from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from trueup.sql.dialects.base import Dialect


@cache
def dialect_named(name: str) -> "Dialect":
    """The module's `DIALECT`. Lineage reads SQL of any engine, and gets the defaults for others."""
    from trueup.sql.dialects.base import Dialect

    module = f"{__name__}.{name}"
    if not (name.isidentifier() and find_spec(module)):
        return Dialect.like_sqlglots(name)
    found: Dialect = import_module(module).DIALECT
    return found
