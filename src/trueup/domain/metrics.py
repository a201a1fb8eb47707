"""A number that a flow posts about an asset."""

from datetime import datetime

from trueup.domain.base import Frozen


class Posted(Frozen):
    """A series is a name on an asset, and has one value for each time."""

    name: str
    asset: str
    time: datetime
    value: float
