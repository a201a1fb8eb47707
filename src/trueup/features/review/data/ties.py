"""Breaks ties alike in two versions of a model, so that row order is not taken for a change."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace

from sqlglot import exp

from trueup.measure.world import World

_BY_POSITION = (
    *(exp.RowNumber, exp.Ntile, exp.Lag, exp.Lead),
    *(exp.FirstValue, exp.LastValue, exp.NthValue),
)
_LISTS = (exp.GroupConcat, exp.ArrayAgg)
_ANY = (exp.AnyValue, exp.First, exp.Last)


@dataclass(frozen=True)
class TieBreak:
    """Sorts tied rows by their other values, wherever a model or one above it leaves that open."""

    asset: str
    names: Collection[str]  # the values to sort by: those that both versions have
    descending: bool

    def applied(self, world: World) -> World:
        trees = {id: self._broken(tree.copy()) for id, tree in _with_ties(world, self.asset)}
        return replace(world, overrides={**world.overrides, **trees})

    def _broken(self, tree: exp.Query) -> exp.Query:
        for node in list(_open_orders(tree)):
            if isinstance(node, _ANY):
                node.replace((exp.Max if self.descending else exp.Min)(this=node.this))
            elif isinstance(node, _LISTS):
                inner = node.this
                order = inner if isinstance(inner, exp.Order) else exp.Order(this=inner)
                value = order.this
                self._extend(
                    order, value.expressions if isinstance(value, exp.Distinct) else [value]
                )
                node.set("this", order)
            else:
                select = node if isinstance(node, exp.Select) else node.parent_select
                order = node.args.get("order") or exp.Order()
                self._extend(order, self._values(select, with_arguments=node is not select))
                node.set("order", order if order.expressions else None)
        return tree

    def _extend(self, order: exp.Order, values: list[exp.Expr]) -> None:
        for value in values:
            order.append("expressions", exp.Ordered(this=value.copy(), desc=self.descending))

    def _values(self, select: exp.Select | None, with_arguments: bool) -> list[exp.Expr]:
        shown = sorted(select.selects if select else (), key=lambda one: one.alias_or_name)
        values = [one.unalias() for one in shown if one.alias_or_name in self.names]
        calls = (window.this for one in shown for window in one.find_all(exp.Window))
        values += [call.this for call in calls if with_arguments and call.this]
        return [v for v in values if v.find(exp.Column) and not v.find(exp.Window, exp.Query)]


def tie_breaks(asset: str, before: World, after: World) -> list[TieBreak]:
    """Both directions, as one may happen to be the very order that a branch has removed."""
    names = [
        {
            one.alias_or_name
            for _, tree in _with_ties(world, asset)
            for select in tree.find_all(exp.Select)
            for one in select.selects
        }
        for world in (before, after)
    ]
    shared = (names[0] & names[1]) or (names[0] | names[1])
    return [TieBreak(asset, shared, descending) for descending in (False, True) if shared]


def _with_ties(world: World, asset: str) -> Iterator[tuple[str, exp.Query]]:
    for id in (*(one for one in world.lineage.graph.ancestors(asset) if one in world.live), asset):
        analysis = world.lineage[id]
        if analysis.written and any(_open_orders(analysis.written)) and analysis.qualified:
            yield id, analysis.qualified


def _open_orders(tree: exp.Query) -> Iterator[exp.Expr]:
    """What gives another result for tied rows in another order. `rank()` and RANGE do not."""
    for node in tree.walk():
        if isinstance(node, exp.Window):
            frame = node.args.get("spec")
            by_rows = frame and frame.text("kind").lower() == "rows"
            if (by_rows or node.this.find(*_BY_POSITION)) and not node.alias:
                yield node
        elif isinstance(node, exp.Select):
            distinct = node.args.get("distinct")
            if node.args.get("limit") or (distinct and distinct.args.get("on")):
                yield node
        elif isinstance(node, _LISTS + _ANY) and _is_plain_aggregate(node):
            yield node


def _is_plain_aggregate(node: exp.Expr) -> bool:
    is_picked = isinstance(node, _ANY) and isinstance(node.this, exp.Order | exp.HavingMax)
    return not is_picked and not isinstance(node.parent, exp.Window | exp.WithinGroup)
