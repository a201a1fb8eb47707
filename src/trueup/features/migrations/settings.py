"""The `migrations` section of trueup.yml."""

from typing import Annotated

from pydantic import Field

from trueup.core.settings import Name, Section, Settings, Word
from trueup.features.migrations.types import TOLERANCE


class MoveSettings(Settings):
    to: Word
    """The target to move to, in the same profile."""
    select: tuple[Word, ...] = Field(("*",), min_length=1)
    """What moves, with all that it reads."""
    schemas: dict[Word, Word] = {}
    """New names of schemas, by their old ones."""
    keys: dict[Word, tuple[Word, ...]] = {}
    """Key columns, by asset."""
    ignore: tuple[Word, ...] = ()
    """Columns left out of parity."""
    tolerance: Annotated[float, Field(ge=0, lt=0.1)] = TOLERANCE
    """The relative difference allowed in floats."""
    fresh_hours: Annotated[float, Field(gt=0)] = 24
    """For how long a table's parity counts."""


MIGRATIONS = Section[dict[Name, MoveSettings]]("migrations", {})
