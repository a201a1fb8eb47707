"""Tells a replayed load from real rows that look alike, where no repeated id settles it.

A billing run, a bulk update and a double purchase all give equal rows. Only a replay repeats many
different rows, each equally often, after their originals.
"""

import re
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from trueup.core.incidents import Evidence
from trueup.graph.tracing import Ref
from trueup.graph.trees import ref
from trueup.measure.corrections import Dedupe
from trueup.measure.lab import Lab
from trueup.measure.profiles import content_columns, row_of
from trueup.measure.sensitive import is_sensitive
from trueup.measure.tables import Table
from trueup.measure.wording import listed, when
from trueup.sql.build import Node, all_of, col, count_if, fill
from trueup.sql.dialects import dialect_named
from trueup.sql.time import DAY, TimeColumn

_VARIED = 8  # different rows, fewer of which can be one bulk action
_NEARLY_ALL = 0.95
_NEXT_LOAD = 60  # seconds. Stamps closer than this belong to one load
_CHANGE_DATA = re.compile(r"updated|modified|delet|(^|_)(op|operation|action|change|active)(_|$)")
_STAMP = re.compile(r"updated|modified|changed|load|sync|ingest|extract")
_LOADER_JSON = re.compile(r"^_.*meta")


@dataclass(frozen=True)
class Replay:
    fix: Dedupe
    rows: int
    words: str  # which rows are the copies
    evidence: Evidence


def compared_columns(lab: Lab, table: Table) -> list[str]:
    """All but the loader's bookkeeping. A change marker or a JSON payload is data."""
    content = {*table.key, *content_columns(table)}

    def is_data(name: str) -> bool:
        if name in content or _CHANGE_DATA.search(name.lower()):
            return True
        if table.kinds[name] == "other":
            return not _LOADER_JSON.search(name.lower())
        tested = any(use.values for _, use in lab.lineage.uses_of(Ref(table.id, name)))
        return tested or (name in table.measures and not name.startswith("_"))

    return [name for name in table.kinds if is_data(name)]


def stamps_of(table: Table) -> list[str]:
    """The times that tell when a row was last written, and not when it happened."""
    return [name for name in table.times if _STAMP.search(name.lower())]


def grouped(lab: Lab, asset: str, names: list[str] | tuple[str, ...]) -> tuple[Node, ...]:
    """The columns in a form that the warehouse can partition by."""
    types = {column.name: column.type for column in lab.columns(asset)}
    dialect, kinds = dialect_named(lab.dialect), lab.kinds(asset)
    return tuple(
        dialect.groupable(col(n), types[lab.spelling(asset, n)], kinds[n] == "other") for n in names
    )


class LookAlikes:
    """The rows within `near` that equal another in everything but `ids` and load stamps.

    With `restamped`, their times need agree only in the day.
    """

    def __init__(
        self, lab: Lab, table: Table, ids: tuple[str, ...], near: Node, restamped: bool = False
    ) -> None:
        self.lab, self.table, self.ids, self.near = lab, table, ids, near
        event = table.own_event
        new = (*ids, event.name) if event and restamped else ids
        names = [name for name in compared_columns(lab, table) if name not in new]
        self.content = grouped(lab, table.id, names)
        if event and event.name not in names:
            # Else one day's renewals would mirror another's. A load stamp is new in a replay.
            self.content += (event.day() if restamped or table.is_dated_by_load else event.node,)
        self.order = tuple(map(col, [*([table.load.name] if table.load else []), *ids]))
        counts_up = len(ids) == 1 and table.kinds[ids[0]] == "integer"
        # The fix names a range of it, and is stored.
        self.serial = ids[0] if counts_up and not is_sensitive(lab, table.id, ids[0]) else None
        self.any_copy = Dedupe(table.id, self.content, self.order, "", "")
        loaded = table.load.seconds() if table.load else fill("0")
        numbered = fill(
            """select *, $rank as _copy, count(*) over (partition by $content) as _alike,
                      $loaded - min($loaded) over (partition by $content) as _wait
               from $t where $near""",
            rank=self.any_copy.rank(),
            content=self.content,
            loaded=loaded,
            t=ref(table.id),
            near=near,
        )
        self.numbered = fill(
            """select *, greatest(
                      sum(case when _alike > 1 then 1 else 0 end)
                          over (order by $place rows between 7 preceding and current row),
                      sum(case when _alike > 1 then 1 else 0 end)
                          over (order by $place rows between current row and 7 following)) as _run
               from $rows as t""",
            place=[table.event.node] if table.event else self.order or self.content[:1],
            rows=numbered,
        )
        self.in_a_run = fill("_copy > 1 and _run = 8")  # the rows beside it are repeated too
        self.later = fill("_wait >= $least", least=_NEXT_LOAD)

    def count(self) -> Evidence:
        """All rows, those that repeat another, and what `is_suspect` asks about those."""
        query = fill(
            """select count(*) as all_rows, count(case when _copy > 1 then 1 end) as look_alikes,
                      $later as loaded_later, $in_a_run as in_a_run, $variety as different_ones
               from $rows as t""",
            later=count_if(self.later),
            in_a_run=count_if(self.in_a_run),
            variety=self._variety(fill("_copy > 1")),
            rows=self.numbered,
        )
        own = f"their own {listed(self.ids)}" if self.ids else "no id to tell them apart"
        return self.lab.world.show(
            query, lambda n, k, *_: f"{k:,} of {n:,} rows look like another, and have {own}"
        )

    def is_suspect(self, counted: Evidence) -> bool:
        """Whether rows that are no proven replay are still worth an owner's look."""
        rows, alike, later, in_a_run, variety = (int(value or 0) for value in counted.result[0])
        if not (self.ids and alike):
            return bool(alike)
        return variety >= _VARIED and (max(later, in_a_run) > alike / 2 or alike > rows / 3)

    def replay(self, chronic: bool) -> Replay | None:
        """With `chronic`, equal rows came by chance before, so only a whole stretch counts."""
        # Real look-alikes elsewhere would widen the bounds, and each guess leaves out some.
        guesses = [self.later] * bool(self.table.load) + [fill("_copy > 1")]
        guesses.append(fill("$run and _alike = 2", run=self.in_a_run))
        return next(filter(None, (self._proven(guess, chronic) for guess in guesses)), None)

    def _variety(self, among: Node) -> Node:
        table = self.table
        names = [*([table.own_event.name] if table.own_event else []), *table.measures]
        if not names:
            return fill("0")
        row = row_of(names)
        return fill(
            "(select count(distinct $r) from $t as v where $w)", r=row, t=self.numbered, w=among
        )

    def _proven(self, guess: Node, chronic: bool) -> Replay | None:
        lab, table = self.lab, self.table
        event, load, zone = table.event, table.load, lab.options.zone
        serial = col(self.serial) if self.serial else fill("0")
        values = [c.utc() if c else fill("cast(null as timestamp)") for c in (event, load)]
        ends = [fill(f"{end}($v)", v=v) for v in (*values, serial) for end in ("min", "max")]
        query = fill(
            "select $ends from $rows as t where $w", ends=ends, rows=self.numbered, w=guess
        )
        first, last, first_load, last_load, low, high = lab.world.one(query)
        bounds, words = [], []
        stretch = days = self.near
        if event and first:
            first, last = _utc(first), _utc(last)
            stretch = _between(event, first, last)
            days = event.from_day(lab.day_of(first), lab.day_of(last) + DAY)
            bounds.append(stretch)
            words.append(f"from {when(first, zone)} to {when(last, zone)}")
        if load and first_load:
            bounds.append(_between(load, _utc(first_load), _utc(last_load)))
        if self.serial and low is not None:
            bounds.append(fill("$id between $a and $b", id=serial, a=int(low), b=int(high)))
        if not bounds:
            return None
        within = all_of(bounds)
        shown = lab.world.show(self._mirror(within, stretch, days, serial), "")
        copies, originals, groups, uneven, variety, inside, later, after, *spans = (
            int(value or 0) for value in shown.result[0]
        )
        in_stretch, in_ids, in_days = spans
        whole = originals >= _NEARLY_ALL * (min(in_stretch, in_ids) if self.serial else in_stretch)
        varied = variety >= _VARIED or (groups >= _VARIED and originals == in_days)
        if not copies or uneven or not varied:
            return None
        if later == copies:
            proven = whole or (copies >= _NEARLY_ALL * inside and not chronic)
            how = "in a later load"
        elif self.serial:
            proven, how = whole and after == copies, f"under a later range of {self.serial}"
        else:
            # Nothing says which of two ids came first, and other tables may refer to either.
            uses = (u for name in self.ids for _, u in lab.lineage.uses_of(Ref(table.id, name)))
            proven, how = whole and not any(use.role == "join" for use in uses), "as a whole"
        if not proven:
            return None
        label, span = lab.label(table.id), " ".join(["rows", *words])
        new_ids = f", with a new {listed(self.ids)}" if self.ids and "range" not in how else ""
        claim = f"{originals:,} {span} came again {how}, one for one{new_ids}"
        fix = Dedupe(
            table.id,
            self.content,
            self.order,
            title=f"Leave out the {copies:,} replayed rows of {label}",
            why=f"{label} received these rows again: keep the first of each, there only.",
            within=within,
        )
        return Replay(fix, copies, f"the later copies of the {span}", shown.but(claim=claim))

    def _mirror(self, within: Node, stretch: Node, days: Node, serial: Node) -> Node:
        """What a fix with these bounds would drop, beside the rows that it would keep."""
        dropped = fill("_copy > 1 and $within", within=within)
        marked = fill(
            """select *, case when $dropped then 1 else 0 end as _dropped,
                      sum(case when $dropped then 1 else 0 end)
                          over (partition by $content) as _lost
               from $rows as t""",
            dropped=dropped,
            content=self.content,
            rows=self.numbered,
        )
        original = fill("_lost > 0 and _dropped = 0")
        ranged = fill(
            """select *, min(case when $original then $id end) over () as _low,
                      max(case when $original then $id end) over () as _high from $rows as t""",
            original=original,
            id=serial,
            rows=marked,
        )
        times = fill("case when _lost > 0 then _alike / (_alike - _lost) end")
        return fill(
            """select sum(_dropped) as copies, count(case when $original then 1 end) as originals,
                      count(case when _lost > 0 and _copy = 1 then 1 end) as distinct_originals,
                      case when min($times) = floor(max($times)) and min($times) = max($times)
                           then 0 else 1 end as uneven,
                      $variety as different_ones,
                      count(case when $within then 1 end) as rows_within_bounds,
                      count(case when _dropped = 1 and $later then 1 end) as loaded_later,
                      count(case when _dropped = 1 and $id > _high then 1 end) as numbered_later,
                      count(case when _dropped = 0 and $stretch then 1 end) as kept_in_that_time,
                      count(case when _dropped = 0 and $id between _low and _high then 1 end)
                          as kept_in_those_ids,
                      count(case when _dropped = 0 and $days then 1 end) as kept_on_those_days
               from $rows as t""",
            original=original,
            times=times,
            variety=self._variety(dropped),
            within=within,
            later=self.later,
            id=serial,
            stretch=stretch,
            days=days,
            rows=ranged,
        )


def _utc(moment: datetime) -> datetime:
    return moment.replace(tzinfo=UTC)


def _between(clock: TimeColumn, first: datetime, last: datetime) -> Node:
    """Both ends included."""
    second = timedelta(seconds=1)
    return clock.between(first.replace(microsecond=0), last.replace(microsecond=0) + second)
