"""Whether a query makes each of its rows without regard to the others."""

from collections import Counter

from sqlglot import exp

from trueup.sql.build import Node

_ACROSS_ROWS = (
    *(exp.AggFunc, exp.Window, exp.Group, exp.Distinct),
    *(exp.Limit, exp.Fetch, exp.Pivot, exp.TableSample),
)


def mixes_rows(node: Node) -> bool:
    """Whether this part of a query combines rows, or chooses among them."""
    return isinstance(node, _ACROSS_ROWS)


def is_row_wise(query: Node) -> bool:
    named = Counter(table.name.lower() for table in query.find_all(exp.Table))
    if query.find(*_ACROSS_ROWS, exp.SetOperation) or any(
        named[c.alias.lower()] > 1 for c in query.find_all(exp.CTE)
    ):
        return False
    if any(join.method == "POSITIONAL" for join in query.find_all(exp.Join)):
        return False
    return all(
        isinstance(select.parent, exp.CTE)
        or (select.parent and isinstance(select.parent.parent, exp.From | exp.Join))
        for select in query.find_all(exp.Select)
        if select is not query
    )
