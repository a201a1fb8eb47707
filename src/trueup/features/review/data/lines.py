"""The edited lines that account for a model's differences, found by undoing each in turn."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher

from trueup.core.errors import QueryError
from trueup.diagnose.hunks import Hunk, hunks, undone
from trueup.features.review import locations
from trueup.features.review.change import Change
from trueup.features.review.data.rows import Counts
from trueup.features.review.types import EditedLine
from trueup.graph.graph import Graph
from trueup.measure.world import World

_MOST_TRIED = 16
_PROJECT = "dbt_project.yml"


@dataclass(frozen=True)
class _Suspect:
    line: EditedLine
    compiled: Hunk | None = None  # undone in the compiled SQL, which spares a run of dbt


def lines_behind(
    change: Change,
    edited: Sequence[str],
    found: Counts,
    against: Callable[[World], Counts] | None,
) -> list[EditedLine]:
    """`against` compares the branch's result with that of another world, where that can be done."""
    suspects = [one for asset in edited for one in _suspects(change, asset)]
    everything = {"columns": tuple(found.columns), "rows": bool(found.added or found.removed)}
    if len({one.line for one in suspects}) == 1:
        return [suspects[0].line.but(**everything)]
    guilty: dict[EditedLine, EditedLine] = {}
    untried = []
    for number, suspect in enumerate(suspects):
        effect = None
        if against and suspect.compiled and number < _MOST_TRIED:
            try:
                effect = against(_without(change, suspect.line.asset, suspect.compiled))
            except QueryError:
                effect = None  # half of a renaming does not run
        if effect is None:
            untried.append(suspect.line)
            continue
        known = guilty.get(suspect.line, suspect.line)
        columns = tuple(c for c in found.columns if c in effect.columns or c in known.columns)
        rows = known.rows or bool(everything["rows"] and (effect.added or effect.removed))
        if columns or rows:
            guilty[suspect.line] = known.but(columns=columns, rows=rows)
    columns = tuple(c for c in found.columns if not any(c in g.columns for g in guilty.values()))
    rows = bool(everything["rows"]) and not any(one.rows for one in guilty.values())
    left = dict.fromkeys(untried or (s.line for s in suspects)) if columns or rows else {}
    doubtful = [line.but(columns=columns, rows=rows, confirmed=False) for line in left]
    return [*guilty.values(), *doubtful[:5]]


def inherited_lines(above: Sequence[EditedLine], found: Counts) -> list[EditedLine]:
    """For an unedited model on which nothing can be tried: the lines that changed its parents."""
    rows = bool(found.added or found.removed)
    bare = dict.fromkeys(line.but(columns=(), rows=False) for line in above)
    if len(bare) == 1:
        return [above[0].but(columns=tuple(found.columns), rows=rows)]
    named = {column for line in above for column in line.columns}
    any_rows = any(line.rows for line in above)
    lines = []
    for line in bare:
        own = [one for one in above if (one.file, one.line) == (line.file, line.line)]
        theirs = {column for one in own for column in one.columns}
        columns = tuple(c for c in found.columns if c in theirs or c not in named)
        moves_rows = rows and (any(one.rows for one in own) or not any_rows)
        if columns or moves_rows:
            lines.append(line.but(columns=columns, rows=moves_rows, confirmed=False))
    return lines


def _suspects(change: Change, asset_id: str) -> Iterator[_Suspect]:
    new, old = change.new.lab.graph[asset_id], change.old.lab.graph.assets.get(asset_id)

    def line(file: str | None, number: int | None) -> EditedLine:
        return EditedLine(file=file and change.prefix + file, line=number, asset=asset_id)

    written: list[tuple[Hunk, str]] = []
    for path in filter(None, (new.path, *new.macro_paths)) if old and new.sql else ():
        written += _hunks(path, change.old.read(path), change.new.read(path))
    if old and new.sql and ("var(" in new.raw_sql or not written):
        written += _hunks(_PROJECT, change.old.read(_PROJECT), change.new.read(_PROJECT))
    compiled = _hunks("", old.sql, new.sql) if old and written else []
    if old and new.kind == "seed" and new.path == old.path and new.path:
        edits = _hunks(new.path, change.old.read(new.path), change.new.read(new.path))
        yield from (_Suspect(line(new.path, _first_line(hunk))) for hunk, _ in edits)
        if edits:
            return
    if not compiled:
        place = locations.of_edit(change, asset_id)
        is_rewritten = place["file"] and change.old.read(place["file"]) != change.new.read(
            place["file"]
        )
        yield _Suspect(line(place["file"], place["line"] if is_rewritten else None))
    for at, (hunk, text) in enumerate(compiled):
        likeness = [SequenceMatcher(None, text[:500], other[:500]).ratio() for _, other in written]
        source, _ = written[max(range(len(written)), key=lambda n: (likeness[n], -abs(n - at)))]
        yield _Suspect(line(source.path, _first_line(source)), hunk)


def _first_line(hunk: Hunk) -> int:
    return max(hunk.start + (hunk.end > hunk.start), 1)


def _hunks(path: str, before: str | None, after: str | None) -> list[tuple[Hunk, str]]:
    """Each with its text on both sides, by which a compiled one is traced to its file."""
    lines = (after or "").splitlines(keepends=True)
    found = hunks(path, before or "", after or "", after or "") or []
    return [(one, "".join((*one.restored, *lines[one.start : one.end]))) for one in found]


def _without(change: Change, asset_id: str, hunk: Hunk) -> World:
    lab = change.new.lab

    def world() -> World:
        [edit] = undone([hunk], {"": lab.graph[asset_id].sql or ""})
        assets = (
            a.but(sql=edit.after) if id == asset_id else a for id, a in lab.graph.assets.items()
        )
        other = lab.for_code(Graph(lab.graph.project, assets, ()))
        other.catalog = lab.catalog
        return other.live

    return lab.once(("undone", asset_id, hunk), world)
