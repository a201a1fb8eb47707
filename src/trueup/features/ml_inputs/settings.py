"""The `ml_models` section of trueup.yml."""

from datetime import date
from typing import Self

from pydantic import ConfigDict, Field, model_validator

from trueup.core.settings import Section, Settings, Word

WEEK = 7  # days that are compared at once, so that a weekly rhythm cancels out


class Window(Settings):
    """Both days are in it."""

    model_config = ConfigDict(populate_by_name=True, serialize_by_alias=True)

    first: date = Field(alias="from")
    """The first day of training data."""
    last: date = Field(alias="to")
    """The last."""

    @model_validator(mode="after")
    def _of_a_sound_length(self) -> Self:
        if not WEEK <= (self.last - self.first).days + 1 <= 3660:
            raise ValueError("must run forward, and cover from 7 days to 10 years.")
        return self

    def __str__(self) -> str:
        return f"{self.first} to {self.last}"


class MlModelSettings(Settings):
    """The same keys may stand in an exposure's `meta`."""

    training_window: Window | None = None
    input_columns: tuple[Word, ...] = ()
    """The model's inputs, each `column` or `table.column`."""


ML_MODELS = Section[dict[Word, MlModelSettings]]("ml_models", {})
