"""The verdict and the diffs in words, for the terminal, the comment and the page."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from trueup.core.text import counted
from trueup.features.review.review import Review
from trueup.features.review.types import Comparison, Diff, EditedLine, Move, Remark
from trueup.measure.wording import listed, short


def headline(report: Review) -> str:
    """What the change does to the data. It always stands beside the count of findings."""

    every = report.comparisons
    said = []
    if changed := len(report.diffs or report.numbers):
        is_meant = bool(report.diffs) and all(diff.acknowledged for diff in report.diffs)
        said.append(f"numbers change in {counted(changed, 'model')}" + " (acknowledged)" * is_meant)
    if reshaped := sum(one.verdict == "columns_change" for one in every):
        said.append(f"columns are removed or retyped in {counted(reshaped, 'model')}")
    if unstable := sum(one.unstable_rows or one.became_unstable for one in every):
        said.append(f"unstable results in {counted(unstable, 'model')}")
    if unchecked := sum(one.verdict == "not_compared" for one in every):
        said.append(f"{counted(unchecked, 'model')} not compared")
    if report.unseen:
        said.append("changes to packages or settings not compared")
    if not said:
        new = {
            "columns": any(o.columns_added for o in every),
            "models": any(o.is_new for o in every),
        }
        gains = listed(what for what, holds in new.items() if holds)
        words = f"new {gains} only" if gains else "identical results"
        words += ", apart from unstable columns" * (report.verdict == "unstable")
        said.append("not compared" if report.verdict == "not_compared" else words)
    if gone := sum(o.change == "removed" and o.asset.startswith("model.") for o in report.lineage):
        said.append(f"{counted(gone, 'model')} removed")
    return ", ".join(said + ["unit tests not run"] * bool(report.untested))


def remarks_on(comparisons: Sequence[Comparison]) -> list[str]:
    """What was not compared and why, what is unstable, and which columns change their type."""
    models = defaultdict[str, list[str]](list)
    for one in sorted(comparisons, key=lambda one: not one.why):
        unstable, retyped = listed(one.unstable_columns, 8), listed(one.columns_retyped, 8)
        for text, holds in (
            (f"not compared, since {one.why.rstrip('.')}", one.why),
            ("unstable, since two runs of the same code give different rows", one.unstable_rows),
            (f"two runs of the same code differ in {unstable}, left out as unstable", unstable),
            (f"another kind of type for {retyped}", retyped),
        ):
            if holds:
                models[text].append(short(one.asset))
    return [f"{listed(names, 6)}: {text}." for text, names in models.items()]


def counts(diff: Diff) -> str:
    each = {"changed": diff.changed, "added": diff.added, "removed": diff.removed}
    said = listed(f"{count:,} {what}" for what, count in each.items() if count)
    by = f"paired by {listed(diff.key)}" if diff.key else "with no key"
    rows = counted(diff.rows_before, "row")
    return f"{rows}, {by}: {said}." + " The author has acknowledged it." * diff.acknowledged


def differences(diff: Diff) -> Iterator[tuple[str, int, list[EditedLine]]]:
    """What differs, in how many rows, and the lines that account for it."""
    for what, count in (("rows added", diff.added), ("rows removed", diff.removed)):
        if count:
            yield what, count, [line for line in diff.lines if line.rows]
    for column, count in diff.columns.items():
        yield column, count, [line for line in diff.lines if column in line.columns]


def movements(diff: Diff) -> Iterator[tuple[str, Sequence[Move]]]:
    if diff.totals:
        yield "Sum", diff.totals
    for one in diff.breakdowns:
        if one.moves:
            by = one.by if one.grain == "label" else f"{one.grain} of {one.by}"
            unit = "values" if one.grain == "label" else "days"
            yield f"{one.measure} by {by} ({one.moved:,} of {one.of:,} {unit} move)", one.moves


def shift(move: Move) -> str:
    if not move.before:
        return "new"
    sign = "+" if move.after > move.before else "-"
    return f"{sign}{move.share:.1%}" if move.share >= 0.0005 else "under 0.1%"


def bar(value: float, among: Sequence[Move]) -> float:
    """Its length, in percent of the longest."""
    longest = max(abs(end) for move in among for end in (move.before, move.after))
    return round(100 * abs(value) / longest, 1) if longest else 0


def has_bars(moves: Sequence[Move]) -> bool:
    """A length shows no sign."""
    ends = [end for move in moves for end in (move.before, move.after)]
    return not min(ends) < 0 < max(ends)


def place(one: EditedLine | Remark) -> str:
    at = ":".join(str(part) for part in (one.file, one.line) if part)
    return at or (short(one.asset) if isinstance(one, EditedLine) else "")
