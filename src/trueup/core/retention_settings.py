"""The `retention` section of trueup.yml."""

from typing import Annotated

from pydantic import BeforeValidator, Field

from trueup.core.settings import Settings


def _days(value: object) -> object:
    if value is None or value is False or value == "off":
        return None
    if type(value) is not int or not 1 <= value <= 36_500:
        raise ValueError("must be a whole number of days from 1 to 36500, or off.")
    return value


Days = Annotated[int | None, BeforeValidator(_days)]


class RetentionSettings(Settings):
    undo_days: int = Field(7, ge=1, le=36_500, strict=True)
    """How long a run's backup is kept, and so can be undone."""
    tasks_days: Days = 90
    """How long finished tasks are kept, or `off`."""
    feed_days: Days = 90
    """Likewise, the feed's events."""
    messages_days: Days = 90
    """Likewise, sent notifications."""
    deliveries_days: Days = 90
    """Likewise, the ids of received webhooks."""
    chats_days: Days = None
    """Likewise, idle chats, which otherwise stay."""
    metrics_days: Days = 730
    """Likewise, posted points."""
