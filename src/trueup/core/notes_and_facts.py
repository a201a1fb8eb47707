"""The types of what people, past incidents and a catalog add to what dbt knows."""

from datetime import datetime
from typing import Literal

from trueup.core.assets import Origin
from trueup.core.base import Frozen

FactStatus = Literal["proposed", "promoted", "rejected"]


class Note(Frozen):
    """A hop that dbt cannot see: a sync, a dashboard or an export."""

    id: str = ""  # NTE-n, given by the store
    asset: str  # external.<platform>.<name>
    kind: str
    reads: tuple[str, ...]  # unique ids, which may be other notes'
    owners: tuple[str, ...] = ()
    deadline: str | None = None  # the time of day at which it uses the data
    description: str = ""
    by: str
    at: datetime

    @property
    def name(self) -> str:
        return self.asset.removeprefix("external.")


class FactMetric(Frozen):
    """A metric over the rows of a fact's asset."""

    name: str
    expression: str  # an aggregate, in the warehouse's SQL
    time: str | None = None  # the column that dates a row
    dimensions: tuple[str, ...] = ()  # the columns that it may be grouped by and filtered on


class Fact(Frozen):
    """What a resolved incident showed about an asset. It counts once an owner promotes it."""

    id: str = ""  # FCT-n, given by the store
    asset: str
    column: str | None = None
    text: str
    metric: FactMetric | None = None
    status: FactStatus = "proposed"
    incident: str = ""  # the one that showed it, unless somebody proposed it
    proposed_by: str = "trueup"
    proposed_at: datetime
    decided_by: str | None = None
    decided_at: datetime | None = None
    reason: str = ""


class Said(Frozen):
    name: str  # such as owners, or assertion
    value: str
    url: str | None = None


class InDataHub(Origin):
    urns: tuple[str, ...]
    said: tuple[Said, ...]
