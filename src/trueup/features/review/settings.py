"""The `review` section of trueup.yml."""

from typing import Annotated, Self

from pydantic import BeforeValidator, ConfigDict, Field, model_validator

from trueup.core.settings import Section, Settings, Word


def _any_value(given: object) -> object:
    return dict.fromkeys(map(str, given), ()) if isinstance(given, list) else given


class FailOn(Settings):
    """The change of data that fails a review, unless its author has acknowledged it."""

    select: tuple[Word, ...] = ("*",)
    """The models whose changes can fail a review."""
    rows: float | None = Field(None, ge=0)
    """The share of rows that may differ."""
    totals: float | None = Field(None, ge=0)
    """The share by which a sum may move."""
    not_compared: bool = Field(False, strict=True)
    """Whether unchecked data fails it too."""

    @model_validator(mode="after")
    def _can_fail(self) -> Self:
        if max(self.rows or 0, self.totals or 0) >= 1:
            raise ValueError("`rows` and `totals` are shares below 1. For 5%, write 0.05.")
        if "select" in self.model_fields_set and not (self.has_limit or self.not_compared):
            raise ValueError(
                "`select` alone fails nothing. Add `rows`, `totals` or `not_compared`."
            )
        return self

    @property
    def has_limit(self) -> bool:
        return self.rows is not None or self.totals is not None


class ReviewSettings(Settings):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    data: bool = Field(True, strict=True)
    """Whether a webhook's review runs tests and compares data."""
    fail_on: FailOn = FailOn()
    # By domain: names, or names with the values that each may have.
    required_properties: dict[
        Word, Annotated[dict[Word, tuple[Word, ...]], BeforeValidator(_any_value)]
    ] = {}
    """By domain, the properties that its models need."""


REVIEW = Section[ReviewSettings]("review", ReviewSettings())
