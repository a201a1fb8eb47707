"""The data diff of two queries on any warehouse, without dbt or git."""

from types import SimpleNamespace

from trueup.core.assets import Asset
from trueup.features.review.change import Change, Version
from trueup.features.review.data.comparison import Comparer
from trueup.graph.graph import Graph
from trueup.measure.lab import Lab, Options

MODEL = "model.shop.compared"


def diff_of(warehouse, before, after, now):
    """With names in lower case, and each total's moves by label."""

    def version(sql):
        model = Asset(id=MODEL, kind="model", name="compared", sql=sql, raw_sql=sql)
        lab = Lab(Graph("shop", [model], ()), warehouse, Options(now=now))
        return Version(lab, lambda path: None, {}, lambda: lab.lineage)

    change = Change(version(before), version(after))
    comparer = Comparer(change, None, ())
    diffs = comparer.run()
    assert diffs and not change.notes, (comparer.comparisons, change.notes)
    [diff] = diffs
    moves = {"Sum": diff.totals} | {one.by.lower(): one.moves for one in diff.breakdowns}
    plain = {
        "key": tuple(map(str.lower, diff.key)),
        "columns": {name.lower(): count for name, count in diff.columns.items()},
        "moves": {
            by: {m.label.lower(): (round(m.before, 2), round(m.after, 2)) for m in each}
            for by, each in moves.items()
        },
    }
    return SimpleNamespace(**dict(diff) | plain)
