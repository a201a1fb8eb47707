"""Finds the rules that a table's history has kept and the asked period breaks."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime
from functools import cached_property, partial

from sqlglot import exp

from trueup.core.incidents import CauseKind, Evidence
from trueup.core.interfaces import Row
from trueup.diagnose.onset import became_common
from trueup.diagnose.slices import Change, dimensions, holding
from trueup.diagnose.why.breaks import Break, Shares, rise
from trueup.diagnose.why.experiment import Suspect, first_copies
from trueup.diagnose.why.inquiry import HISTORY_DAYS, Inquiry, evidence
from trueup.diagnose.why.periods import Period
from trueup.graph.tracing import Ref
from trueup.measure.dated import Dated
from trueup.measure.late_values import is_maturing
from trueup.measure.profiles import is_blank
from trueup.measure.rules import KEPT, signs
from trueup.measure.tables import table_of
from trueup.measure.wording import percent
from trueup.measure.world import World
from trueup.sql.build import Node, col, count_if, fill
from trueup.sql.kinds import NUMERIC
from trueup.sql.shapes import text
from trueup.sql.time import DAY


@dataclass(frozen=True)
class Rule:
    column: str
    kind: CauseKind
    words: str
    bad: Node
    strict: bool = True


class Rules:
    """`blamed` gives the source column behind each of the table's columns that is to be tested."""

    def __init__(self, inquiry: Inquiry, dated: Dated, blamed: Mapping[str, Ref]) -> None:
        self.inquiry, self.lab, self.dated, self.blamed = inquiry, inquiry.lab, dated, blamed
        self.kinds = self.lab.kinds(dated.asset)
        self.window = Period(inquiry.period.first - HISTORY_DAYS * DAY, inquiry.period.last)
        self.world: World = inquiry.live

    def by_day(self, *figures: Node, group: Node | None = None) -> Sequence[Row]:
        clock = self.dated.clock
        query = fill(
            f"select $group, $figures from $rows as t where $days group by 1{', 2' * bool(group)}",
            group=[clock.day(), *filter(None, [group])],
            figures=figures,
            rows=self.dated.rows,
            days=clock.from_day(self.window.first, self.window.stop),
        )
        return self.world.rows(query)

    @cached_property
    def rows(self) -> dict[date, int]:
        return {day: int(rows) for day, rows in self.by_day(fill("count(*)"))}

    def shown(
        self, claim: str, days: Sequence[date], bad: Node, figure: Node | None = None
    ) -> Evidence:
        clock, last = self.dated.clock, min(days[-1], days[0] + 6 * DAY)
        query = fill(
            """select $day as period, count(*) as all_rows, $bad as bad_rows
               from $rows as t where $days group by 1 order by 1""",
            day=clock.day(),
            bad=figure or count_if(bad),
            rows=self.dated.rows,
            days=clock.from_day(days[0] - 7 * DAY, last + DAY),
        )
        return evidence(self.world, query, claim)

    def values(self) -> Iterator[Suspect]:
        """Nulls, placeholders and signs."""
        rules = [rule for column in self.blamed for rule in self._rules(column)]
        for rule, broke in self.broken([*rules, *self._constants()]):
            if rule.kind == "unknown" and broke.usual > KEPT and broke.share < 1:
                continue
            suspect = self.suspect(rule.kind, rule.column, rule.words, rule.bad, broke)
            young = rule.words == "is null" and self._is_young(broke)
            yield replace(suspect, sure=not young)

    def broken(self, rules: Sequence[Rule]) -> Iterator[tuple[Rule, Break]]:
        found = self.by_day(*(count_if(rule.bad) for rule in rules)) if rules else ()
        for at, rule in enumerate(rules, 1):
            shares = {row[0]: (row[at], self.rows[row[0]]) for row in found}
            broke = rise(shares, self.inquiry.period, rule.strict)
            if broke and not self._is_mix(rule, broke):
                yield rule, broke

    def _rules(self, column: str) -> Iterator[Rule]:
        c = col(column)
        yield Rule(column, "null_surge", "is null", fill("$c is null", c=c))
        kind = self.kinds[column]
        if kind == "text" and (blank := is_blank(c, kind, self.lab.dialect)):
            yield Rule(column, "null_surge", "is blank or a placeholder", blank)
        if kind in NUMERIC:
            yield Rule(column, "null_surge", "is 0", fill("$c = 0", c=c), strict=False)
            yield from (Rule(column, "unknown", sign.words, sign.bad) for sign in signs(column))

    def _constants(self) -> Iterator[Rule]:
        """A number that is the same in all rows of a day may be a default."""
        numbers = [column for column in self.blamed if self.kinds[column] in NUMERIC]
        ends = [fill(end, c=col(c)) for c in numbers for end in ("min($c)", "max($c)")]
        days = self.by_day(*ends) if numbers else ()
        busy = [row for row in days if row[0] in self.inquiry.period and self.rows[row[0]] >= 20]
        for at, column in enumerate(numbers):
            pairs = (row[1 + 2 * at : 3 + 2 * at] for row in busy)
            if value := next((least for least, most in pairs if least == most), None):
                same = fill("$c = $value", c=col(column), value=float(value))
                yield Rule(column, "null_surge", "holds one and the same value", same)

    def _is_mix(self, rule: Rule, broke: Break) -> bool:
        """Whether rows of a kind that always had it became many, as cancelled flights do."""
        clock = self.dated.clock
        inside = clock.on_days(day for day in broke.days if day in self.inquiry.period)
        before = clock.from_day(self.window.first, broke.days[0])
        for column in dimensions(self.lab, self.dated.asset).keys() - {rule.column}:
            query = fill(
                """select $now, $rows_before, $bad_before from $rows as t
                   where $inside or $before group by $column""",
                now=count_if(inside),
                rows_before=count_if(before),
                bad_before=count_if(fill("$a and $b", a=before, b=rule.bad)),
                rows=self.dated.rows,
                inside=inside,
                before=before,
                column=col(column),
            )
            due = sum(now * bad / rows for now, rows, bad in self.world.rows(query) if rows)
            if due - broke.usual * broke.rows > 0.4 * broke.hits * broke.excess:
                return True
        return False

    def suspect(self, kind: CauseKind, column: str, words: str, bad: Node, broke: Break) -> Suspect:
        lab, dated = self.lab, self.dated
        days = dated.clock.on_days(broke.days)
        slices = holding(lab, self.world, dated, Change.in_share(bad, days), broke.rows, column)
        blamed = self.blamed.get(column, Ref(dated.asset, column))
        what = lab.label(*blamed)
        if blamed.asset != dated.asset:
            what += f", as {lab.label(dated.asset, column)} reads it,"
        what += f" {words} in {percent(broke.share)} of rows ({percent(broke.usual)} is usual)"
        return Suspect(
            kind,
            dated,
            blamed,
            what,
            broke.days,
            partial(self.shown, what, broke.days, bad),
            bad=bad,
            broke=broke,
            slices=slices,
            since=self.onset(bad, broke),
        )

    def onset(self, bad: Node, broke: Break) -> datetime | None:
        dated = self.dated
        if dated.via or not dated.clock.has_hours or dated.asset not in self.lab.catalog:
            return None
        table, shares = table_of(self.lab, dated.asset), (broke.usual, broke.share)
        return became_common(self.lab, table, dated.clock, bad, broke.days[:2], shares)

    def _is_young(self, broke: Break) -> bool:
        recent = (self.lab.today - broke.days[-1]).days < 14
        return (
            recent
            and self.lab.is_root(self.dated.asset)
            and is_maturing(self.lab, self.dated.asset)
        )

    def repeats(self) -> Iterator[Suspect]:
        """Rows that are there twice, under one key or under a new one."""
        table, label = table_of(self.lab, self.dated.asset), self.lab.label(self.dated.asset)
        loader = {table.load.name if table.load else "", *table.key}
        content = [
            c for c, k in self.kinds.items() if k != "other" and c not in loader and c[0] != "_"
        ]
        tests = {"repeat the key of another": table.key, "repeat another but for its key": content}
        tests = {words: columns for words, columns in tests.items() if columns}
        found = self.by_day(*map(_surplus, tests.values())) if tests else []
        for at, (words, columns) in enumerate(tests.items(), 1):
            shares: Shares = {row[0]: (row[at], self.rows[row[0]]) for row in found}
            if broke := rise(shares, self.inquiry.period, strict=columns == table.key):
                what = f"{broke.hits:,.0f} rows of {label} ({percent(broke.share)}) {words}"
                days = self.dated.on(broke.days)
                yield Suspect(
                    "duplicate_rows",
                    self.dated,
                    Ref(self.dated.asset, columns[0] if len(columns) == 1 else ""),
                    what,
                    broke.days,
                    partial(self.shown, what, broke.days, exp.true(), _surplus(columns)),
                    put_right=first_copies(self.lab, self.dated.asset, columns, days),
                    broke=broke,
                )


def _surplus(columns: Sequence[str]) -> Node:
    """How many rows agree with an earlier one in all these columns."""
    if len(columns) == 1:
        return fill("count($c) - count(distinct $c)", c=col(columns[0]))
    values = [fill("coalesce($v, '')", v=text(col(column))) for column in columns[:40]]
    return fill("count(*) - count(distinct concat_ws('|', $values))", values=values)
