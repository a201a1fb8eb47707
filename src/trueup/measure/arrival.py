"""Works out when a day's rows can be expected to have arrived."""

from datetime import date, datetime, timedelta
from functools import partial

import numpy as np

from trueup.core.errors import BudgetError
from trueup.measure.column_roles import survey
from trueup.measure.dated import with_time
from trueup.measure.lab import WATCH, Lab
from trueup.measure.profiles import Profile, day_end, moment, profile_of
from trueup.measure.reach import reaching_exposures
from trueup.measure.tables import Table, readable
from trueup.sql.time import DAY

UNKNOWN_DELAY = timedelta(hours=6)  # allowed where no load time shows the real one
_LONGEST = timedelta(days=7)


def delay_of(lab: Lab, root: str) -> timedelta:
    """How long after a day ends 95% of its rows have landed, on most recent days."""
    if (hours := lab.settings(root).delay_hours) is not None:
        return timedelta(hours=hours)
    return lab.once(("delay", root, lab.today), lambda: _learnt_delay(lab, root))


def _learnt_delay(lab: Lab, root: str) -> timedelta:
    profile = profile_of(lab, root)
    delays = [
        (moment(cell["landed", ""]) - day_end(lab, day)).total_seconds()
        for day, cell in profile.days.items()
        if ("landed", "") in cell and day < lab.today
    ][-28:]
    if len(delays) < 3:
        return UNKNOWN_DELAY
    usual = timedelta(seconds=max(0.0, float(np.quantile(delays, 0.8))))
    return min(usual, _LONGEST)


def last_settled(lab: Lab, asset_id: str) -> date:
    """The newest day whose rows should all be in the sources that this asset follows."""
    table = with_time(lab, asset_id)
    source = readable(lab, table.follows) if table.follows else None
    if source is None or source.event is None:
        return lab.day_of(lab.options.now - UNKNOWN_DELAY) - DAY
    day = lab.day_of(lab.options.now - delay_of(lab, source.id)) - DAY
    if source.load is None and source.last and lab.settings(source.id).delay_hours is None:
        # Without load times, a day is also in once the table has moved on to its very end.
        reached = source.last + (timedelta(minutes=15) if source.event.has_hours else DAY)
        day = max(day, lab.day_of(min(reached, lab.options.now)) - DAY)
        if ends_a_day(lab, profile_of(lab, source.id)):
            day = max(day, lab.day_of(source.last))
    return day


def next_settling(lab: Lab, asset_id: str) -> datetime:
    """Until then the clock alone does not move `last_settled`, but for the start of a new day."""
    follows, now = with_time(lab, asset_id).follows, lab.options.now
    delays = [UNKNOWN_DELAY]
    if follows and readable(lab, follows):
        delays.append(delay_of(lab, follows))
    ends: list[datetime] = [day_end(lab, lab.day_of(now - delay)) + delay for delay in delays]
    return min(ends)


def ends_a_day(lab: Lab, profile: Profile) -> bool:
    """Whether the table stops at the hour at which its days normally do."""
    days = [day for day in profile.hours if day and day < lab.today]
    if not days or (profile.table.last and lab.day_of(profile.table.last) >= lab.today):
        return False
    closing = np.quantile([max(profile.hours[day]) for day in days], 0.1)
    return bool(max(profile.hours[max(days)]) >= closing)


def is_calendar(lab: Lab, table: Table) -> bool:
    """One row for each day, which is often written years ahead and so is no sign of a load."""
    if not (table.event and table.first and table.last) or table.load:
        return False
    span = table.last - table.first
    whole_days = span % DAY in (timedelta(0), DAY / 24, DAY - DAY / 24)  # across summer time too
    return whole_days and span > 300 * DAY and survey(lab, table.id)[table.event.name].unique == 1


def resting_clock(lab: Lab, about: str | None = None) -> datetime | None:
    """Where a warehouse's data ends, if that is long ago and no scan ever saw it move.

    A sample or a restored copy is judged as of then, since every period after it is empty. For a
    question `about` one asset, only its own sources are read.
    """
    if any(remembered.alive for remembered in lab.options.memory.values()):
        return None
    used = reaching_exposures(lab)  # first, in case a limit binds
    every = (a for a in lab.graph.assets if lab.is_root(a) and lab.graph.children(a))
    roots = lab.roots_of(about) if about else every
    read = sorted(roots, key=lambda root: root not in used)
    try:
        tables = [t for t in lab.each(partial(readable, lab), read) if t and t.last and t.event]
    except BudgetError:  # it may be the one that is alive, and measuring it will say so
        return None
    tables = [table for table in tables if not is_calendar(lab, table)] or tables
    if not tables:
        return None
    largest = max(table.rows for table in tables)
    newest = max((t for t in tables if t.rows * 20 >= largest), key=lambda t: t.last or 0)
    assert newest.last and newest.event
    if newest.last > lab.options.now - WATCH:
        return None
    end = day_end(lab, lab.day_of(newest.last))
    whole = not newest.event.has_hours or end - newest.last < timedelta(hours=3)
    loaded = newest.last_load if newest.load and newest.last_load else newest.last
    return max(end if whole else newest.last, min(loaded, end + DAY / 2))
