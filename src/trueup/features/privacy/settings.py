"""The `privacy` section of trueup.yml."""

from pydantic import Field

from trueup.core.settings import Section, Settings


class PrivacySettings(Settings):
    sample_rows: int = Field(1000, strict=True, ge=20, le=100_000)
    """Rows of each table searched for personal data."""
    min_group_size: int = Field(5, strict=True, ge=1, le=1000)
    """The fewest rows behind a figure that is shown."""


PRIVACY = Section[PrivacySettings]("privacy", PrivacySettings())
