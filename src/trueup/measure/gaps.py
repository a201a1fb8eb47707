"""How far each day of an incremental model is from what its SQL gives now, column by column."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import date
from functools import partial

import numpy as np
from sqlglot import exp

from trueup.core.base import Frozen, digest
from trueup.core.interfaces import Row
from trueup.graph.run_stamps import without_stamps
from trueup.graph.tracing import Flow, Ref
from trueup.graph.trees import asset_of, ref
from trueup.measure.arrival import last_settled
from trueup.measure.corrections import as_column
from trueup.measure.day_marks import rows_by_day
from trueup.measure.lab import Lab
from trueup.measure.reconcile import marks_of_both
from trueup.measure.sketches import ROWS, Cell, rows_changed, sums_and_sketches
from trueup.measure.tables import Table, table_of
from trueup.sql.build import Node, col, fill, name
from trueup.sql.kinds import fold
from trueup.sql.time import DAY, FIRST_REAL_DAY

FLOOR = 0.02  # of a day's rows or total
FIRST_LOOK = 35 * DAY
SURPLUS, LACKING = "#surplus", "#lacking"
_FEW = 5  # rows


class Gaps(Frozen):
    code: str  # after an edit, old rows differ by design
    rows: dict[date, float] = {}  # of each day, stored or given
    shares: dict[str, dict[date, float]] = {}  # by column, on the days that differ

    def usual(self, figure: str) -> float:
        """Hooks, and updates that always come too late, leave most days off."""
        shares = [self.shares.get(figure, {}).get(day, 0) for day in self.rows]
        return float(np.quantile(shares, 0.6)) if shares else 0


def is_reconciled(lab: Lab, model: str) -> bool:
    asset = lab.graph[model]
    stored = asset.is_incremental and asset.sql and model not in lab.world.live
    return bool(stored and table_of(lab, model).event)


def gaps_of(lab: Lab, model: str, stored: Node | None = None) -> Gaps:
    if stored is None:
        return lab.once(("gaps", model), lambda: gaps_of(lab, model, ref(model, "stored")))
    table = table_of(lab, model)
    assert table.event
    given = {fold(c.name, lab.dialect) for c in lab.world.describe(ref(model, "sql"))}
    own = [column for column in _own_columns(lab, table) if column in given]
    figures = {ROWS: fill("count(*)"), **sums_and_sketches(lab, table, own)}
    read = [c for c in dict.fromkeys((table.event.name, *table.key, *own)) if c in given]
    # As the table keeps them, or a hash would differ with a type.
    typed: list[Node] = [
        exp.Alias(this=as_column(lab, model, c, col(c)), alias=name(c))
        if table.kinds[c] != "text"
        else col(c)
        for c in read
    ]
    span = (lab.first_day if table.large else FIRST_REAL_DAY, last_settled(lab, model) + DAY)
    template = """select $side, $day, $figures from (select $c from $rows as t where $w) as t
                  group by 2"""
    side = partial(fill, template, day=table.event.day(), figures=list(figures.values()), c=typed)

    def query(where: Node) -> Node:
        held, meant = (
            side(side=0, rows=stored, w=where),
            side(side=1, rows=ref(model, "sql"), w=where),
        )
        return exp.Union(this=held, expression=meant, distinct=False)

    compare = partial(_compared, list(figures))
    if asset_of(stored) == model:
        marks = marks_of_both(lab, table)
        days = rows_by_day(lab, f"{model} gaps", marks, table.event, span, query, compare)
    else:
        days = compare(lab.world.rows(query(table.event.from_day(*span))))
    rows, shares = {}, defaultdict[str, dict[date, float]](dict)
    # Before an input's first day, rows have expired. Before the model's, it had not begun.
    stored_days, given_days = ([row[0] for row in days if row[at]] for at in (1, 2))
    first = max(min(some, default=date.max) for some in (stored_days, given_days))
    for day, held, meant, off in days:
        if first < day <= stored_days[-1]:
            rows[day] = max(held, meant)
            for figure, share in off.items():
                shares[figure][day] = share
    above = (lab.graph[a] for a in (model, *lab.graph.ancestors(model)))
    code = digest([without_stamps(a.sql or "", a.origin, a.invocation) for a in above])[:12]
    return Gaps(code=code, rows=rows, shares=shares)


def _compared(figures: list[tuple[str, str]], answer: list[Row]) -> list[Row]:
    """Each day in order, its rows stored and given, and the share by which each figure is off."""
    sides: tuple[dict[date, Cell], ...] = ({}, {})
    for side, day, *values in answer:
        sides[side][day] = {n: float(v or 0) for n, v in zip(figures, values, strict=True)}
    days = []
    for day in sorted({*sides[0], *sides[1]}):
        held, meant = (side.get(day, {ROWS: 0}) for side in sides)
        off = {figure: round(share, 4) for figure, share in _shares(held, meant) if share >= 1e-4}
        days.append((day, held[ROWS], meant[ROWS], off))
    return days


def _own_columns(lab: Lab, table: Table) -> Iterator[str]:
    """Made from the rows that it follows alone. A price that was looked up is right as it was."""
    asset, lineage, roots = lab.graph[table.id], lab.lineage, lab.roots_of(table.id)
    outputs = lineage[table.id].outputs
    by_day = any(trace.grouped for trace in outputs.values())
    for column in table.kinds:
        origins = lineage.origins(Ref(table.id, column))
        own = {origin.asset for origin in origins} <= {
            roots[0] if len(roots) == 1 else table.follows
        }
        counts = by_day and column in outputs and outputs[column].adds
        steady = (by_day or Flow.AGGREGATE not in origins.values()) and not lineage.is_volatile(
            Ref(table.id, column)
        )
        updated = column.lower() not in map(str.lower, asset.merge_exclude_columns)
        clocks = ((origin, table_of(lab, origin.asset).load) for origin in origins)
        # A replay stamps the same rows anew, which changes no number.
        is_stamp = any(load and load.name == origin.column for origin, load in clocks)
        if own and (origins or counts) and steady and updated and not is_stamp:
            yield column


def _shares(held: Cell, meant: Cell) -> Iterator[tuple[str, float]]:
    if (surplus := held[ROWS] - meant[ROWS]) != 0:
        yield SURPLUS if surplus > 0 else LACKING, abs(surplus) / max(held[ROWS], meant[ROWS])
        return
    for kind, column in held:
        a, b = held[kind, column], meant[kind, column]
        if kind == "sum" and a != b:
            yield column, abs(a - b) / max(abs(a), abs(b))
        elif kind == "sketch":
            yield column, min(1, rows_changed(held, meant, column) / held[ROWS])


def grown(lab: Lab, model: str, now: Gaps) -> dict[str, dict[date, float]]:
    """By column, the days that are further off than is usual, and than at the last healthy scan."""
    stored = lab.remembered(model).past
    then = Gaps.model_validate_json(stored) if stored else None
    known = then if then and then.code == now.code else None
    table, found = table_of(lab, model), {}
    of_totals = any(trace.grouped for trace in lab.lineage[model].outputs.values())
    for figure, shares in now.shares.items():
        usual, before = (known or now).usual(figure), known.shares.get(figure, {}) if known else {}
        few = 0 if of_totals or figure in table.measures else _FEW
        off = {
            day: share - before.get(day, 0)
            for day, share in shares.items()
            if share > max(3 * usual, before.get(day, 0) + usual)
        }
        if known is None:  # off from its first day on, its logic changed later and only forward
            clean = sorted(now.rows.keys() - shares.keys())[:2]
            first = max(lab.today - FIRST_LOOK, clean[-1]) if clean[1:] else date.max
            off = {
                day: share
                for day, share in off.items()
                if day > first and share >= max(FLOOR, few / now.rows[day])
            }
        if figure == LACKING and lab.roots_of(model)[1:]:
            # Else a dimension has gained a key, and the SQL gives rows that it once dropped.
            off = {d: s for d, s in off.items() if known and known.rows.get(d) == now.rows[d]}
        rows = sum(share * now.rows[day] for day, share in off.items())
        if off and rows >= max(few, FLOOR * float(np.median(list(now.rows.values())))):
            found[figure] = off
    return found
