"""Compares the rows that a model stores with those that its SQL gives now."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import date
from functools import partial

from sqlglot import exp

from trueup.graph.tracing import Ref, Trace
from trueup.graph.trees import STORED_AND_RECOMPUTED, asset_of, ref
from trueup.measure.column_roles import column_named
from trueup.measure.day_marks import Marks, rows_by_day
from trueup.measure.lab import Lab
from trueup.measure.tables import Table, marks_of_sql, table_of
from trueup.sql.build import Node, any_of, col, fill, lit
from trueup.sql.kinds import spellings
from trueup.sql.time import DAY, TYPED, TimeColumn

RECONCILE_DAYS = 60
_FORESEEABLE = (None, "default", "append", "merge", "delete+insert")  # strategies


@dataclass(frozen=True)
class Reconciliation:
    """Input rows per day. For a model of daily totals, a column that counts or adds them."""

    column: str | None
    counts: bool
    days: dict[date, tuple[float, float]]  # stored, and recomputed by the SQL

    def missing(self, day: date) -> float:
        stored, recomputed = self.days.get(day, (0, 0))
        return recomputed - stored if recomputed - stored > 1e-6 * abs(recomputed) else 0

    def gap(self, day: date) -> float:
        """The difference in either direction, as a share."""
        stored, recomputed = self.days[day]
        return abs(stored / recomputed - 1)

    def share(self, day: date) -> float:
        recomputed = self.days.get(day, (0, 0))[1]
        return self.missing(day) / recomputed if recomputed > 0 else 0


def tally(lab: Lab, table: Table) -> tuple[str | None, bool]:
    """The column that shows how many input rows reached a model, if not its row count."""
    outputs = lab.lineage[table.id].outputs
    if table.event and outputs.get(table.event.name, Trace()).grouped:
        for adds in ("count", "sum"):
            for name in table.measures:
                if name in outputs and outputs[name].adds == adds:
                    return name, adds == "count"
    return None, True


def per_day(lab: Lab, model: str, rows: Node, where: Node) -> Node:
    table = table_of(lab, model)
    assert table.event
    column, _ = tally(lab, table)
    return fill(
        "select $day as period, $total as total from $rows as t where $where group by 1",
        day=table.event.day(),
        total=fill("sum($c)", c=col(column)) if column else fill("count(*)"),
        rows=rows,
        where=where,
    )


def stored_and_recomputed(lab: Lab, model: str, where: Node, stored: Node | None = None) -> Node:
    return fill(
        """select coalesce(g.period, h.period) as period, coalesce(h.total, 0) as held,
                  coalesce(g.total, 0) as given_by_its_sql
           from $stored as h full join $recomputed as g on g.period = h.period order by 1""",
        stored=per_day(lab, model, stored or ref(model, "stored"), where),
        recomputed=per_day(lab, model, ref(model, "sql"), where),
    )


def marks_of_both(lab: Lab, table: Table) -> Marks | None:
    """Of a model's stored rows, together with those that its SQL gives."""
    given = table.marks and marks_of_sql(lab, table)
    return given and table.marks and given.beside(table.marks)


def reconcile(lab: Lab, model: str, stored: Node | None = None) -> Reconciliation:
    """Against the parents as they are stored, so that the first wrong table is the one to show."""

    def measure() -> Reconciliation:
        table = table_of(lab, model)
        assert table.event
        span = (lab.today - RECONCILE_DAYS * DAY, lab.today + DAY)
        query = partial(stored_and_recomputed, lab, model, stored=stored)
        if stored:
            rows = lab.world.rows(query(table.event.from_day(*span)))
        else:
            rows = rows_by_day(
                lab, f"{model} reconciled", marks_of_both(lab, table), table.event, span, query
            )
        days = {day: (float(has), float(recomputed)) for day, has, recomputed in rows}
        return Reconciliation(*tally(lab, table), days)

    return measure() if stored else lab.once(("reconcile", model), measure)


def after_next_run(lab: Lab, incremental: Lab, model: str) -> Node | None:
    """The rows that an incremental model would hold after a plain run; None if not known."""
    asset = incremental.graph.assets.get(model)
    if asset is None or not asset.sql or asset.strategy not in _FORESEEABLE:
        return None
    written = incremental.lineage[model].written
    if written is None:
        return None
    names = [col(name) for name in lab.kinds(model)]
    key = [] if asset.strategy == "append" else list(asset.unique_key)
    kept: Node = exp.true()
    if key:
        kinds = lab.kinds(model)
        columns = [next((n for n in spellings(k, lab.dialect) if n in kinds), k) for k in key]
        if not all(name in kinds for name in columns):
            return None
        same = exp.and_(*(exp.EQ(this=col(n, "n"), expression=col(n, "t")) for n in columns))
        kept = fill("not exists (select 1 from $new as n where $same)", new=written, same=same)
    return fill(
        "select $names from $old as t where $kept union all select $names from $new as t",
        names=names,
        old=ref(model, "stored"),
        kept=kept,
        new=written,
    )


def repeats_stored_and_recomputed(lab: Lab, model: str, days: Iterable[date]) -> Node:
    """How many rows repeat an earlier one, in the stored table and in what its SQL gives."""
    table = table_of(lab, model)
    steady = [
        name
        for name, kind in table.kinds.items()
        if kind != "other" and not lab.lineage.is_volatile(Ref(model, name))
    ]
    chosen = list(days)
    template = "select count(*) - count(distinct $row) from $rows as t where $where"
    where = table.event.on_days(chosen) if table.event and chosen else exp.true()
    # The constant keeps a row of nulls countable.
    row = exp.Tuple(expressions=[lit(1), *(col(name) for name in table.key or steady)])
    stored, recomputed = (
        fill(template, row=row, rows=ref(model, binding), where=where)
        for binding in STORED_AND_RECOMPUTED
    )
    return fill(
        "select $stored as held, $recomputed as given_by_its_sql",
        stored=stored,
        recomputed=recomputed,
    )


def counts_and_sums(table: Table) -> list[Node]:
    """Its rows, then each column's values, then each measure's total."""
    figures = [fill("count(*)"), *(fill("count($c)", c=col(name)) for name in table.kinds)]
    return figures + [fill("sum(cast($c as double))", c=col(name)) for name in table.measures]


def whole_and_cut(lab: Lab, model: str, parent: str, day: date) -> Node | None:
    """A microbatch model's figures for a day: from all of a joined input, and from that day's.

    None unless dbt cuts that input to each batch.
    """
    asset, other, table = lab.graph[model], lab.graph[parent], table_of(lab, model)
    if asset.strategy != "microbatch" or asset.batch_size not in ("day", "hour"):
        return None
    raw, written = "".join(asset.raw_sql.split()), lab.lineage[model].written
    whole = any(f"{other.name}{quote}).render()" in raw for quote in "'\"")
    column = column_named(lab, lab.kinds(parent), other.event_time)
    if whole or not (column and written and table.event) or lab.kinds(parent)[column] not in TYPED:
        return None
    if Ref(parent, column) in lab.lineage.upstream(Ref(model, table.event.name)):
        return None  # the batch is made of that input's rows
    clock = TimeColumn(column, TYPED[lab.kinds(parent)[column]], "UTC", "UTC")
    cut = written.copy()
    for read in [t for t in cut.find_all(exp.Table) if asset_of(t) == parent]:
        rows = fill("select * from $t as t where $w", t=ref(parent), w=clock.on_days([day]))
        read.replace(exp.Subquery(this=rows, **{k: read.args.get(k) for k in ("alias", "joins")}))
    return fill(
        """select 'whole' as version, $figures from $whole as t where $day
           union all select 'cut', $figures from $cut as t where $day order by 1 desc""",
        figures=counts_and_sums(table),
        whole=written,
        cut=cut,
        day=replace(table.event, business="UTC").on_days([day]),
    )


def doubled_open_keys(lab: Lab, snapshot: str) -> Node | None:
    """A row is current as dbt sees it, or if an earlier `dbt_valid_to_current` has left it so."""
    asset, kinds = lab.graph[snapshot], lab.kinds(snapshot)
    closed = column_named(lab, kinds, asset.valid_to or "dbt_valid_to")
    if not (closed and asset.unique_key):
        return None

    def as_written(sql: str) -> Node:
        return exp.Var(this=f"(\n{sql}\n)")

    key: list[Node] = []
    for part in asset.unique_key:
        if part in kinds or part.isidentifier():
            if not (name := part if part in kinds else column_named(lab, kinds, part)):
                return None
            key.append(col(name))
        else:
            key.append(as_written(part))
    current = [fill("$c is null or cast($c as date) >= date '9000-01-01'", c=col(closed))]
    if asset.valid_to_current:
        current.append(fill("$c = $end", c=col(closed), end=as_written(asset.valid_to_current)))
    return fill(
        """select count(*) as keys from (select 1 as one from $t where $current
           group by $key having count(*) > 1) as doubled""",
        t=ref(snapshot),
        current=any_of(current),
        key=key,
    )
