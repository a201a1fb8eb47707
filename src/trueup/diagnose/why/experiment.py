"""Confirms a suspected cause: with its rows put right or left out, the move must go."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime
from math import isnan

import numpy as np
from sqlglot import exp

from trueup.core.incidents import Cause, CauseKind, Evidence
from trueup.core.why import Labels, labels_in_words
from trueup.diagnose.replays import grouped
from trueup.diagnose.slices import condition
from trueup.diagnose.why.breaks import Break
from trueup.diagnose.why.inquiry import Inquiry, Reference
from trueup.diagnose.why.number import Totals, or_zero
from trueup.diagnose.why.periods import Period
from trueup.graph.tracing import Ref
from trueup.measure.dated import Dated
from trueup.measure.lab import Lab
from trueup.measure.wording import days_in_words, when
from trueup.measure.world import World
from trueup.sql.build import Node, col, count_if, fill, name
from trueup.sql.time import midnight

_UNLIKE = 0.3  # by which bad rows must count for more or less than a usual row


@dataclass(frozen=True)
class Suspect:
    """One of `bad`, `put_right` and `missing` says what the experiment is."""

    kind: CauseKind
    dated: Dated  # the table in which it was seen
    blamed: Ref  # the column is empty where whole rows are meant
    what: str
    days: tuple[date, ...]
    evidence: Callable[[], Evidence]
    bad: Node | None = None  # rows that are left out, and replaced by usual ones
    put_right: Callable[[Node], Node] | None = None  # from the table's rows to the right ones
    missing: float = 0  # rows of the period
    broke: Break | None = None
    slices: Sequence[Labels] = ()
    since: datetime | None = None
    must_vanish: bool = False  # it is a fault only if those rows count for next to nothing
    sure: bool = True
    standing: bool = False  # it spoils the earlier periods too


class Trial:
    """Causes are put right one after another, so that no part of the move counts twice."""

    def __init__(self, inquiry: Inquiry, live: Totals) -> None:
        self.inquiry = inquiry
        self.world, self._totals = inquiry.live, live
        self._added = np.zeros(len(live))  # for the rows that are left out or missing

    def confirm(self, suspect: Suspect) -> bool:
        inquiry, number = self.inquiry, self.inquiry.number
        before = suspect.days[0] if suspect.days and not suspect.standing else None
        reference = inquiry.reference(before) or inquiry.reference()
        world, totals, added = self.world, self._totals, np.zeros(len(self._totals))
        if suspect.put_right:
            world = world.changing(suspect.dated.asset, suspect.put_right)
            [totals] = inquiry.totals(world, [inquiry.period])
        elif reference is None:
            return False
        elif suspect.bad is None:
            added = suspect.missing * self._usual_row(suspect, reference)
        else:
            bad = fill("$days and $bad", days=suspect.dated.on(suspect.days), bad=suspect.bad)
            world = without(world, suspect.dated.asset, bad)
            [totals] = inquiry.totals(world, [inquiry.period])
            rows = _count(self.world, suspect.dated, inquiry.period, bad)
            added = rows * self._usual_row(suspect, reference)
            if not _is_unlike(self._totals - totals, added, suspect.must_vanish):
                return False
        was = or_zero(number.value(self._totals + self._added))
        right = number.value(totals + self._added + added)
        effect = (was - right) * (suspect.broke.excess if suspect.broke else 1)
        if isnan(effect) or not inquiry.is_material(effect, right):
            return False
        # What has never happened before is wrong even on a day that is busy enough to hide it.
        # After another cause, it may only be that one's echo.
        is_new = bool(suspect.broke and not suspect.broke.usual) and not inquiry.causes
        is_plain = suspect.standing or is_new
        if reference and not is_plain and not self._helps(was, was - effect, reference):
            return False
        self.world, self._totals, self._added = world, totals, self._added + added
        self._blame(suspect, effect)
        return True

    def _helps(self, was: float, right: float, reference: Reference) -> bool:
        """Taking a cause out must not leave the number further from the usual, and unusual."""
        inquiry = self.inquiry
        usual = inquiry.number.value(reference.of(inquiry.totals(inquiry.live, reference.periods)))
        band = 2 * inquiry.noise(max(reference.days)) * abs(usual)
        return isnan(usual) or abs(right - usual) <= max(abs(was - usual), band)

    def _usual_row(self, suspect: Suspect, reference: Reference) -> Totals:
        """What one such row added to the number in the reference, by leaving them all out there."""
        inquiry, dated = self.inquiry, suspect.dated
        alike = condition(suspect.slices) if suspect.slices else exp.true()
        gone = fill("$days and $alike", days=dated.on(reference.days), alike=alike)
        query = fill("select count(*) from $t as t where $gone", t=dated.rows, gone=gone)
        if not (rows := inquiry.live.one(query)[0]):
            wider = replace(suspect, slices=())
            return (
                self._usual_row(wider, reference) if suspect.slices else np.zeros(len(self._totals))
            )
        worlds = inquiry.live, without(inquiry.live, dated.asset, gone)
        with_them, without_them = (np.sum(inquiry.totals(w, reference.periods), 0) for w in worlds)
        found: Totals = (with_them - without_them) / rows
        return found

    def _blame(self, suspect: Suspect, effect: float) -> None:
        inquiry, lab = self.inquiry, self.inquiry.lab
        zone, days = lab.options.zone, suspect.days
        since = suspect.since or (
            midnight(days[0], zone) if days and not suspect.standing else None
        )
        part = " or ".join(map(labels_in_words, suspect.slices))
        summary = suspect.what + f", where {part}" * bool(part and not suspect.missing)
        if suspect.since:
            summary += f", since {when(suspect.since, zone)}"
        elif days and not suspect.standing:
            summary += f", on {days_in_words(days)}"
        cause = Cause(
            kind=suspect.kind,
            asset=suspect.blamed.asset,
            column=suspect.blamed.column or None,
            slice=part or None,
            since=since,
            evidence=(suspect.evidence(),),
        )
        ramps = bool(suspect.broke and suspect.broke.ramps and (lab.today - days[-1]).days < 14)
        found = inquiry.blame(cause, effect, summary, days, suspect.sure and not ramps)
        if suspect.standing:
            inquiry.restated.append(found)


def without(world: World, asset_id: str, gone: Node) -> World:
    return world.changing(asset_id, dropping(gone))


def dropping(gone: Node) -> Callable[[Node], Node]:
    """A row stays where the condition is null, which `not` would lose."""
    query = "select * from $rows as t where case when $gone then 1 else 0 end = 0"
    return lambda rows: fill(query, rows=rows, gone=gone)


def with_value(
    columns: Sequence[str], column: str, value: Node, where: Node
) -> Callable[[Node], Node]:
    changed = fill("case when $w then $v else $c end", w=where, v=value, c=col(column))
    values = [exp.Alias(this=changed, alias=name(c)) if c == column else col(c) for c in columns]
    return lambda rows: fill("select $values from $rows as t", values=values, rows=rows)


def first_copies(lab: Lab, asset: str, key: Sequence[str], where: Node) -> Callable[[Node], Node]:
    """Of the rows that meet `where` and agree in `key`, one stays."""
    columns = list(lab.kinds(asset))
    # A pseudo-column is not in the catalogue.
    same = [grouped(lab, asset, [one])[0] if one in columns else col(one) for one in key]
    return lambda rows: fill(
        """select $c from (
               select t.*, row_number() over (partition by $same order by $first) as trueup_copy
               from $rows as t where $where) as t where trueup_copy = 1
           union all select $c from $rows as t where case when $where then 1 else 0 end = 0""",
        c=[col(column) for column in columns],
        same=same,
        first=same[0],
        rows=rows,
        where=where,
    )


def _count(world: World, dated: Dated, period: Period, bad: Node) -> int:
    days = dated.clock.from_day(period.first, period.stop)
    query = fill("select $n from $t as t where $days", n=count_if(bad), t=dated.rows, days=days)
    return int(world.one(query)[0])


def _is_unlike(counted: Totals, usual: Totals, must_vanish: bool) -> bool:
    """The row count comes last, and says nothing unless the number is made from it."""
    counted, usual = counted[:-1], usual[:-1]
    if must_vanish:
        return bool(np.any(np.abs(counted) < 0.25 * np.abs(usual)))
    return bool(np.any(np.abs(counted - usual) > _UNLIKE * np.abs(usual)))
