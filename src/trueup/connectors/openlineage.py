"""OpenLineage events as hops and runs. Nothing here does any input or output.

The types are the parts of OpenLineage's schema 2-0-2 that trueup reads. A facet's fields are all
optional, because producers leave some out and add their own. No producer sends a refused event
again, so a facet that cannot be read costs only that facet.
"""

import json
import re
from collections.abc import Callable, Iterable
from datetime import datetime
from hashlib import sha256
from typing import Annotated, Any, Literal, Self
from uuid import UUID

from dateutil.parser import isoparse
from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    ValidationInfo,
    ValidatorFunctionWrapHandler,
    field_validator,
    model_validator,
)
from pydantic.alias_generators import to_camel

from trueup.connectors.answers import distinct, moment
from trueup.connectors.table_names import from_openlineage
from trueup.core.base import Frozen
from trueup.core.errors import InputError
from trueup.core.external_systems import Dataset, Hop, JobRun, RunState
from trueup.core.files import decode, json_values
from trueup.core.masking import safe_text, words_in

MAX_DATASETS = 2_000  # kept of those read, and as many of those written
MAX_NAME = 400  # bytes of a hop's name
MAX_OWNERS = 100


def _shortened(text: str, size: int) -> str:
    """Two long texts that begin alike stay apart."""
    if len(encoded := text.encode()) <= size:
        return text
    return f"{encoded[: size - 13].decode(errors='ignore')}~{sha256(encoded).hexdigest()[:12]}"


def _one_line(text: object) -> object:
    """Some producers name a job after its SQL."""
    if not isinstance(text, str):
        return text
    if not text.isprintable():
        text = "".join(char if char.isprintable() else " " for char in text)
    return _shortened(text, 2_000)


def _time(text: object) -> datetime | None:
    try:
        # As the Python client checks it.
        time = moment(isoparse(text).isoformat()) if isinstance(text, str) else None
    except (ValueError, OverflowError):
        time = None
    if not (time and 1970 <= time.year < 3000):
        raise ValueError("it is no date and time of ISO 8601")
    return time


Text = Annotated[str, BeforeValidator(_one_line)]
Time = Annotated[datetime, BeforeValidator(_time)]


class _Part(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, defer_build=True)


class _Facets(_Part):
    @model_validator(mode="before")
    @classmethod
    def _without_deleted(cls, facets: object) -> object:
        if not isinstance(facets, dict):
            return {} if facets is None else facets
        return {
            name: facet
            for name, facet in facets.items()
            if facet is not None and not (isinstance(facet, dict) and facet.get("_deleted"))
        }

    @field_validator("*", mode="wrap")
    @classmethod
    def _or_left_out(
        cls, facet: object, read: ValidatorFunctionWrapHandler, info: ValidationInfo
    ) -> Any:
        try:
            return read(facet)
        except ValidationError:
            field = cls.model_fields[info.field_name or ""]
            assert info.context is not None
            info.context.add(f"the facet {field.alias}")
            return field.default


class Identity(_Part):
    namespace: Text
    name: Text


class _Link(Identity):
    type: str = ""


class _Symlinks(_Part):
    identifiers: list[_Link] | None = None


class _Owner(_Part):
    name: Text


class _Ownership(_Part):
    owners: list[_Owner] | None = None


class _Documentation(_Part):
    description: str = ""


class _Lineage(_Part):
    """A dataset or a job in the `lineage` facet, or that facet itself, with what feeds it."""

    type: str = ""
    namespace: Text = ""
    name: Text = ""
    entries: list["_Lineage"] = []
    inputs: list["_Lineage"] = []
    fields: dict[str, "_Lineage"] = {}

    def sources(self) -> list["Data"]:
        below = (*self.entries, *self.fields.values())
        return [*_named(self.inputs), *(data for one in below for data in one.sources())]


def _named(parts: list[_Lineage]) -> list["Data"]:
    return [Data(namespace=one.namespace, name=one.name) for one in parts if one.type == "DATASET"]


class Described(_Facets):
    lineage: _Lineage = _Lineage()
    ownership: _Ownership = _Ownership()
    documentation: _Documentation = _Documentation()


class _DataFacets(Described):
    symlinks: _Symlinks = _Symlinks()


class Data(Identity):
    facets: _DataFacets = _DataFacets()


class _JobType(_Part):
    integration: Text | None = None


class _JobFacets(Described):
    job_type: _JobType = _JobType()


class Job(Identity):
    name: Annotated[Text, Field(min_length=1)]
    facets: _JobFacets = _JobFacets()


class _NominalTime(_Part):
    nominal_start_time: Time | None = None
    nominal_end_time: Time | None = None


class _ErrorMessage(_Part):
    message: str | None = None


class _Parent(_Part):
    job: Identity | None = None


class _Engine(_Part):
    name: Text | None = None


class RunFacets(_Facets):
    nominal_time: _NominalTime = _NominalTime()
    error_message: _ErrorMessage = _ErrorMessage()
    parent: _Parent = _Parent()
    processing_engine: _Engine = Field(_Engine(), alias="processing_engine")


class Run(_Part):
    run_id: UUID
    facets: RunFacets = RunFacets()


class Event(_Part):
    """Of a run, of a job with no `run`, or of a `dataset` with no `job`."""

    event_time: Time
    producer: Text
    event_type: Literal["START", "RUNNING", "COMPLETE", "ABORT", "FAIL", "OTHER"] | None = None
    run: Run | None = None
    job: Job | None = None
    dataset: Data | None = None
    inputs: list[Data] | None = None
    outputs: list[Data] | None = None

    @model_validator(mode="after")
    def _is_about_something(self) -> Self:
        if not (self.job or (self.dataset and not self.run)):
            raise ValueError("it needs a `job`, or a `dataset` and no `run`")
        return self


MAX_BYTES = 10_000_000  # Spark's plans and column lineage make an event of megabytes
UNKNOWN = "openlineage"  # the platform of an event that names none
# A run takes the last of these that any event gave: Spark may send COMPLETE after FAIL.
_STATES: dict[str | None, RunState] = {
    "OTHER": "queued",
    "RUNNING": "running",
    "START": "running",
    "COMPLETE": "succeeded",
    "ABORT": "cancelled",
    "FAIL": "failed",
}
_STARTED_BY = "Started by "


class Reported(Frozen):
    """A hop is named `namespace/name`, which is unique whatever its platform."""

    platform: str
    hop: Hop
    run: JobRun | None = None
    left_out: tuple[str, ...] = ()


def read_events(content: bytes, known: Callable[[], frozenset[str]] = frozenset) -> list[Reported]:
    """One event, an array of them, or one a line, as the file transport writes them."""
    if len(content) > MAX_BYTES:
        raise InputError(
            f"The events are over {MAX_BYTES:,} bytes. Send fewer at a time, or have the producer "
            "leave out large facets."
        )
    try:
        documents = json_values(decode(content, "The input"))
    except json.JSONDecodeError as error:
        raise InputError(f"Line {error.lineno} is not JSON. Correct it, or remove it.") from None
    except (ValueError, RecursionError):
        raise InputError("The events are not JSON that can be read. Check the producer.") from None
    return [read_event(document, known) for document in documents]


def read_event(document: object, known: Callable[[], frozenset[str]] = frozenset) -> Reported:
    """`known` gives the identifiers that an error's text may keep."""
    left_out: set[str] = set()
    try:
        event = Event.model_validate(document, context=left_out)
    except ValidationError as error:
        first = error.errors(include_input=False)[0]
        where = ".".join(map(str, first["loc"])) or "The event"
        said = "it is no object" if first["type"] == "model_type" else first["msg"]
        said = said.removeprefix("Value error, ").partition(", invalid character")[0]
        raise InputError(
            f"This is no OpenLineage event. {where}: {said}. Check its producer."
        ) from None
    reported = _reported(event, known)
    if MAX_DATASETS in (len(reported.hop.reads), len(reported.hop.writes)):
        left_out.add(f"any datasets beyond {MAX_DATASETS:,}")
    return reported.but(left_out=tuple(sorted(left_out)))


def _reported(event: Event, known: Callable[[], frozenset[str]]) -> Reported:
    if not event.job:
        assert event.dataset
        return _of_dataset(event.dataset)
    facets = event.run.facets if event.run else RunFacets()
    hop = _described(Hop(name=_name(event.job), kind="job"), event.job.facets)
    if facets.parent.job and not hop.description:
        hop = hop.but(description=f"{_STARTED_BY}{_name(facets.parent.job)}.")
    integration = re.search(r"/integration/([\w-]+)", event.producer)
    named = event.job.facets.job_type.integration or facets.processing_engine.name
    named = named or (integration[1] if integration else "")
    lineage = event.job.facets.lineage
    reads = _datasets([*(event.inputs or ()), *lineage.sources()])
    writes = _datasets([*(event.outputs or ()), *_named(lineage.entries)])
    return Reported(
        platform=re.sub(r"[^a-z0-9]+", "_", named.lower())[:40].strip("_") or UNKNOWN,
        hop=hop.but(reads=reads, writes=writes),
        run=_run(event, event.run, hop.name, known) if event.run else None,
    )


def merge(earlier: Reported, later: Reported) -> Reported:
    """Two reports of one hop, in the order in which they arrived.

    Those of one run add up, in any order and however often. Otherwise what the later one names
    replaces what was known, and what it leaves out stays.
    """
    old, new, run = earlier.hop, later.hop, later.run
    reads, writes = new.reads or old.reads, new.writes or old.writes
    if earlier.run and run and earlier.run.id == run.id:
        run = _merged(earlier.run, run)
        reads, writes = _sorted(*old.reads, *new.reads), _sorted(*old.writes, *new.writes)
    descriptions = [text for text in (new.description, old.description) if text]
    hop = new.but(
        reads=reads,
        writes=writes,
        owners=new.owners or old.owners,
        description=min(descriptions, key=lambda text: text.startswith(_STARTED_BY), default=""),
    )
    platform = later.platform if earlier.platform == UNKNOWN else earlier.platform
    return Reported(platform=platform, hop=hop, run=run)


def _merged(one: JobRun, other: JobRun) -> JobRun:
    return one.but(
        state=max(one.state, other.state, key=list(_STATES.values()).index),
        started=min(filter(None, (one.started, other.started)), default=None),
        ended=max(filter(None, (one.ended, other.ended)), default=None),
        logical=one.logical or other.logical,
        covers=one.covers or other.covers,
        detail=max(one.detail, other.detail, key=lambda text: (len(text), text)),
    )


def _run(event: Event, run: Run, hop: str, known: Callable[[], frozenset[str]]) -> JobRun:
    error = run.facets.error_message.message or ""
    state = _STATES.get(event.event_type, "queued")
    nominal = run.facets.nominal_time
    start, end = nominal.nominal_start_time, nominal.nominal_end_time
    return JobRun(
        hop=hop,
        id=str(run.run_id),
        state=state,
        started=event.event_time if state == "running" else None,
        ended=None if state in ("queued", "running") else event.event_time,
        logical=start,
        covers=(start, end) if start and end and start < end else None,
        detail=error and safe_text(error, known() | words_in(hop), 400),
    )


def _of_dataset(data: Data) -> Reported:
    """It leads to a table from its declared sources, and from its files, which a job may write."""
    names = _datasets([data])
    paths = tuple(each for each in names if isinstance(each, Dataset) and each.kind == "path")
    tables = tuple(each for each in names if each not in paths)
    hop = Hop(name=_name(data), kind="dataset")
    if not (paths and tables):
        paths, tables = (), names
    if reads := _sorted(*paths, *_datasets(data.facets.lineage.sources())):
        hop = hop.but(reads=reads, writes=tables)
    return Reported(platform=UNKNOWN, hop=_described(hop, data.facets))


def _described(hop: Hop, facets: Described) -> Hop:
    owners = (re.sub("^(user|team):", "", each.name) for each in facets.ownership.owners or ())
    text = facets.documentation.description[:1000]
    kept = "".join(char for char in text if char.isprintable() or char == "\n")
    return hop.but(owners=distinct(filter(None, owners))[:MAX_OWNERS], description=kept)


def _name(thing: Identity) -> str:
    """A namespace is often an address, and so may hold a login."""
    namespace = re.sub(r"(?<=://)[^/@]*:[^@]*@", "", thing.namespace)
    return _shortened(f"{namespace}/{thing.name}", MAX_NAME)


def _datasets(items: Iterable[Data]) -> tuple[Dataset | str, ...]:
    """Under each name that it has, as one system knows the table and another its folder."""
    found = []
    for data in items:
        found.append(from_openlineage(data.namespace, data.name))
        for link in data.facets.symlinks.identifiers or ():
            is_table = link.type.upper() == "TABLE"
            found.append(from_openlineage(link.namespace, link.name, table=is_table))
    return _sorted(*filter(None, found))


def _sorted(*data: Dataset | str) -> tuple[Dataset | str, ...]:
    """Tables first: a stream that names new files for ever loses those, and keeps its tables."""
    ordered = sorted(set(data), key=lambda each: (getattr(each, "kind", "") == "path", str(each)))
    return tuple(ordered[:MAX_DATASETS])
