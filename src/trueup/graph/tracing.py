"""Column lineage inside one model."""

from dataclasses import dataclass, field, replace
from enum import IntEnum
from typing import Literal, NamedTuple

from sqlglot import exp

from trueup.graph.scopes import body, branches, cte_of, item_of, items, place
from trueup.graph.trees import asset_of


class Ref(NamedTuple):
    asset: str
    column: str


class Flow(IntEnum):
    COPY = 0  # the same value, perhaps cast
    DERIVED = 1
    AGGREGATE = 2


@dataclass(frozen=True)
class Trace:
    """Where an expression's values come from."""

    inputs: dict[Ref, Flow] = field(default_factory=dict)
    volatile: bool = False  # two runs on the same input may differ
    adds: Literal["count", "sum"] | None = None  # grows with every input row
    grouped: bool = False  # a GROUP BY key


@dataclass(frozen=True)
class Use:
    """A column that decides which rows a model has, or which branch of a CASE they take."""

    ref: Ref
    role: Literal["join", "filter", "group", "case"]
    place: str | None
    values: tuple[str, ...] = ()  # the literals it is compared with
    excludes: bool = False  # rows pass unless they hold one of them
    incremental: bool = False  # only in the model's `is_incremental()` form


_VOLATILE = (
    exp.CurrentTimestamp,
    exp.CurrentDate,
    exp.CurrentTime,
    exp.Localtimestamp,
    exp.Rand,
    exp.Uuid,
    exp.AnyValue,
    exp.ArrayAgg,
    exp.GroupConcat,
    exp.First,
    exp.Last,
    exp.ApproxDistinct,
    exp.ApproxQuantile,
    exp.RowNumber,
)
_CLOCKS = {"now", "get_current_timestamp", "clock_timestamp", "statement_timestamp", "nextval"}
_TRANSPARENT = (exp.Alias, exp.Paren, exp.Cast, exp.Column, exp.Identifier)


class Tracer:
    def __init__(self, columns_of: dict[str, list[str] | None]) -> None:
        self._columns_of = columns_of
        self._seen: dict[tuple[int, str], Trace] = {}
        self.unknown: set[str] = set()  # names that nothing upstream provides

    def output(self, query: exp.Expr, name: str) -> Trace:
        key = (id(query), name)
        if key not in self._seen:
            self._seen[key] = Trace()  # a recursive CTE comes back here
            self._seen[key] = self._output(query, name)
        return self._seen[key]

    def _output(self, query: exp.Expr, name: str) -> Trace:
        selects = list(branches(query))
        names = selects[0].named_selects if selects else []
        by_name = any(union.args.get("by_name") for union in query.find_all(exp.SetOperation))
        traces = []
        for select in selects:
            order = select.named_selects if by_name else names
            if name in order and order.index(name) < len(select.selects):
                projection = select.selects[order.index(name)].unalias()
                grouped = _is_group_key(select, projection)
                trace = self.trace(projection)
                traces.append(replace(trace, grouped=True) if grouped else trace)
            elif select.is_star:
                traces += [self._through(item, name) for item in items(select)]
        if not traces and selects:
            self.unknown.add(name)
        return merge(traces)

    def trace(self, node: exp.Expr) -> Trace:
        traces = []
        for part in node.walk(prune=lambda n: isinstance(n, exp.Query)):
            if isinstance(part, exp.Query):
                names = part.named_selects
                traces += [_at_least(self.output(part, name), Flow.DERIVED) for name in names]
            elif isinstance(part, exp.Column) and not part.is_star:
                traces.append(_at_least(self._column(part), _flow(part, node)))
            elif isinstance(part, _VOLATILE) or (
                isinstance(part, exp.Anonymous) and part.name.lower() in _CLOCKS
            ):
                traces.append(Trace(volatile=True))
        merged = merge(traces)
        core = _core(node)
        if isinstance(core, exp.Count | exp.CountIf):
            return replace(merged, adds="count")
        if isinstance(core, exp.Sum):
            return replace(merged, adds=merged.adds or "sum")
        return merged if isinstance(core, exp.Column) else replace(merged, adds=None)

    def _column(self, column: exp.Column) -> Trace:
        item = item_of(column)
        if item is not None:
            return self._through(item, column.name)
        select = column.find_ancestor(exp.Select)
        named = select is not None and any(
            e.alias == column.name and column not in e.find_all(exp.Column) for e in select.selects
        )
        if not named and not column.find_ancestor(exp.Order):
            self.unknown.add(column.name)
        return Trace()

    def _through(self, item: exp.Expr, name: str) -> Trace:
        renamed = item.alias_column_names or (c.alias_column_names if (c := cte_of(item)) else [])
        if asset := asset_of(item):
            known = self._columns_of.get(asset)
            if known is not None and name in renamed and renamed.index(name) < len(known):
                name = known[renamed.index(name)]
            if known is not None and name not in known:
                self.unknown.add(name)
                return Trace()
            return Trace({Ref(asset, name): Flow.COPY})
        if query := body(item):
            if name in renamed and renamed.index(name) < len(query.named_selects):
                name = query.named_selects[renamed.index(name)]
            return self.output(query, name)
        key = (id(item), "")
        if key not in self._seen:  # UNNEST and table functions derive from their arguments
            self._seen[key] = Trace()
            self._seen[key] = _at_least(self.trace(item), Flow.DERIVED)
        return self._seen[key]

    def uses(self, tree: exp.Expr) -> list[Use]:
        found: dict[Use, None] = {}
        for column in tree.find_all(exp.Column):
            if column.is_star:
                continue
            inputs = self._column(column).inputs
            if role := _role(column):
                values, excludes = _compared_with(column)
                for ref in inputs:
                    found[Use(ref, role, place(column), values, excludes)] = None
        return list(found)


def _role(column: exp.Column) -> Literal["join", "filter", "group", "case"] | None:
    child: exp.Expr = column
    while (parent := child.parent) is not None:
        if isinstance(parent, exp.If | exp.Case) and child.arg_key == "this":
            return "case"
        if isinstance(parent, exp.Join) and child.arg_key == "on":
            return "join"
        if isinstance(parent, exp.Where | exp.Having | exp.Qualify):
            return "filter"
        if isinstance(parent, exp.Group):
            return "group"
        if isinstance(parent, exp.Select):
            within = parent.find_ancestor(exp.Where, exp.Select)
            if isinstance(within, exp.Where):
                return "filter"
            return "case" if _compared_with(column)[0] else None
        child = parent
    return None


def _compared_with(column: exp.Column) -> tuple[tuple[str, ...], bool]:
    test = column.find_ancestor(exp.Predicate, exp.Case, exp.If, exp.Select)
    if isinstance(test, exp.Case) and test.this and column in test.this.find_all(exp.Column):
        operands = [branch.this for branch in test.args["ifs"]]
    elif isinstance(test, exp.EQ | exp.NEQ | exp.NullSafeEQ | exp.NullSafeNEQ | exp.In):
        operands = [test.this, *test.expressions, test.args.get("expression")]
    else:
        return (), False
    values = tuple(operand.name for operand in operands if isinstance(operand, exp.Literal))
    parent = test.parent.parent if isinstance(test.parent, exp.Paren) else test.parent
    negated = isinstance(test, exp.NEQ | exp.NullSafeNEQ) != isinstance(parent, exp.Not)
    return values, bool(values) and negated


def _is_group_key(select: exp.Select, projection: exp.Expr) -> bool:
    return bool(select.args.get("group")) and not projection.find(exp.AggFunc)


def _core(node: exp.Expr) -> exp.Expr:
    """An expression without the wrappers that keep its meaning as a total."""
    while isinstance(
        node, exp.Alias | exp.Paren | exp.Cast | exp.Round | exp.Coalesce | exp.Filter
    ):
        node = node.this
    return node


def _flow(column: exp.Expr, top: exp.Expr) -> Flow:
    flow = Flow.COPY
    while column is not top and column.parent is not None:
        column = column.parent
        if isinstance(column, exp.AggFunc | exp.Window | exp.Filter):
            return Flow.AGGREGATE
        if not isinstance(column, _TRANSPARENT):
            flow = Flow.DERIVED
    return flow


def _at_least(trace: Trace, flow: Flow) -> Trace:
    if flow is Flow.COPY:
        return trace
    return replace(trace, inputs={ref: max(how, flow) for ref, how in trace.inputs.items()})


def merge(traces: list[Trace]) -> Trace:
    inputs: dict[Ref, Flow] = {}
    for trace in traces:
        for ref, flow in trace.inputs.items():
            inputs[ref] = min(flow, inputs.get(ref, flow))
    return Trace(
        inputs,
        volatile=any(trace.volatile for trace in traces),
        adds=next((trace.adds for trace in traces if trace.adds), None),
        grouped=any(trace.grouped for trace in traces),
    )
