"""The changes of data that a project has said must fail a review."""

from collections.abc import Iterator, Sequence

from trueup.features.review import locations
from trueup.features.review.change import Change
from trueup.features.review.settings import REVIEW, FailOn
from trueup.features.review.types import Comparison, Diff, Remark
from trueup.graph.selectors import select
from trueup.measure.wording import listed, percent
from trueup.workspace.config import Config


def beyond_limits(
    settings: Config,
    change: Change,
    comparisons: Sequence[Comparison],
    diffs: Sequence[Diff],
    broken: set[str | None],
) -> Iterator[Remark]:
    limits, lab = REVIEW.of(settings).fail_on, change.new.lab
    graphs = (change.old.lab.graph, lab.graph)  # or moving a model would take it out of the check
    chosen = {one: {id for graph in graphs for id in select(graph, [one])} for one in limits.select}
    watched = {id for graph in graphs for id in select(graph, limits.select)}
    # No error, since the branch that corrects it is held to the base's settings too.
    for idle in (one for one, ids in chosen.items() if not ids):
        yield Remark(
            rule="data_change",
            severity="warning",
            message=f"`review.fail_on.select` has {idle}, which selects nothing. Correct it.",
        )

    def remark(asset: str, what: str, place: locations.Place) -> Remark:
        return Remark(
            rule="data_change",
            message=f"{lab.label(asset)} {what}. If that is meant, add the line "
            f"`Changes-data: {lab.label(place['asset'])}` to a commit's message.",
            **place,
        ).but(asset=asset)

    for diff in diffs:
        if diff.asset in watched and not diff.acknowledged and (what := _excess(limits, diff)):
            yield remark(diff.asset, what, locations.of_diff(change, diff.asset, diffs))
    for one in (one for one in comparisons if one.asset in watched):
        if limits.not_compared and one.is_unchecked:
            what = f"was not compared, since {one.why.rstrip('.') or 'it is unstable'}"
        elif limits.has_limit and one.columns_removed:
            what = f"loses {listed(one.columns_removed)}"
        else:
            continue
        above = (*lab.graph.ancestors(one.asset), one.asset)
        unnamed = [id for id in above if id in change.edited and not change.is_acknowledged(id)]
        if unnamed and not change.is_acknowledged(one.asset) and not broken.intersection(above):
            yield remark(one.asset, what, locations.of_edit(change, unnamed[-1]))


def _excess(limits: FailOn, diff: Diff) -> str:
    share = (diff.added + diff.removed + diff.changed) / max(diff.rows_before, 1)
    if limits.rows is not None and share > limits.rows:
        return f"differs in {percent(share)} of its rows, over the limit of {percent(limits.rows)}"
    if limits.totals is not None and diff.largest_move > limits.totals:
        return f"has a total that moves by more than the limit of {percent(limits.totals)}"
    return ""
