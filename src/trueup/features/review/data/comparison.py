"""Compares each asset that a change reaches, parents first."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from trueup.core.errors import BudgetError, DbtError, NotIsolatedError, QueryError
from trueup.features.review import locations
from trueup.features.review.change import Change, Version
from trueup.features.review.data.keys import key_of
from trueup.features.review.data.lines import inherited_lines, lines_behind
from trueup.features.review.data.rows import Checksums, Counts, Side, checksums, count_differences
from trueup.features.review.data.stamps import stamped_columns
from trueup.features.review.data.ties import TieBreak, tie_breaks
from trueup.features.review.data.totals import Totals
from trueup.features.review.isolated_build import IsolatedBuild
from trueup.features.review.types import Comparison, Diff, Remark, Verdict
from trueup.graph.tracing import Ref
from trueup.graph.trees import ref
from trueup.measure.failures import MEASURE_ERRORS, describe_error
from trueup.measure.sensitive import personal_labels
from trueup.measure.world import World
from trueup.sql.build import fill
from trueup.sql.kinds import family

_MOST_EXPLAINED = 12  # diffs that get breakdowns, and whose lines are confirmed by experiment


@dataclass(frozen=True)
class _Paired:
    sides: tuple[Side, Side]
    columns: Sequence[str]  # the stable ones that both have
    by: Sequence[str]
    counts: Counts
    diff: Diff
    is_built: bool
    ties: TieBreak | None


def _side(world: World, id: str, ties: TieBreak | None = None) -> Side:
    """A snapshot stands for its query."""
    is_snapshot = world.lineage.graph[id].kind == "snapshot"
    settled = ties.applied(world) if ties else world
    is_rewritten = settled.overrides.get(id) is not world.overrides.get(id)
    return Side.of(settled, ref(id, "sql" if is_snapshot and not is_rewritten else "any"))


def not_compared(change: Change, why: str) -> list[Comparison]:
    """For a review that reads no data."""
    return [Comparison(asset=id, verdict="not_compared", why=why) for id in change.tables]


@dataclass
class Comparer:
    change: Change
    build: IsolatedBuild
    broken: set[str | None]  # assets with an error that is reported already
    failing: dict[str, str] = field(default_factory=dict)  # on today's rows, and why
    comparisons: dict[str, Comparison] = field(default_factory=dict)
    _same: set[str] = field(default_factory=set)
    _paired: dict[str, _Paired] = field(default_factory=dict)
    _diffs: dict[str, Diff] = field(default_factory=dict)
    _unstable: set[Ref] = field(default_factory=set)

    def run(self) -> list[Diff]:
        """Those that reach an exposure come first, and of those the nearest to one."""
        change, graph = self.change, self.change.new.lab.graph
        for id in change.tables:
            if id not in change.edited and not any(map(self._differs, graph[id].parents)):
                found = Comparison(asset=id, verdict="identical")  # same code, same input
                self._same.add(id)
            elif graph[id].materialized == "ephemeral" and self._needs_build(id):
                continue  # dbt builds none, and its readers show what it does
            else:
                found = self._attempt(id)
            self.comparisons[id] = found
            if found.verdict == "not_compared":
                self._same.discard(id)

        def rank(id: str) -> tuple[bool, bool]:
            is_read = any(not graph[child].is_table for child in graph.children(id))
            return not is_read, not self._paired[id].diff.exposures

        ranked = sorted(self._paired, key=rank)
        for id, paired in self._paired.items():
            self._diffs[id] = self._explained(paired, id in ranked[:_MOST_EXPLAINED])
        return [self._diffs[id] for id in ranked]

    def _differs(self, id: str) -> bool:
        return id in self.change.reached and id not in self._same

    def _attempt(self, id: str) -> Comparison:
        graph, is_new = self.change.new.lab.graph, id not in self.change.old.lab.graph
        if faulty := [one for one in (*graph.ancestors(id), id) if one in self.broken]:
            why = f"{graph[faulty[0]].label} has an error"
            return Comparison(asset=id, verdict="not_compared", why=why, is_new=is_new)
        try:
            found = Comparison(asset=id, verdict="new_columns", is_new=True)
            found = found if is_new else self._compare(id)
        except (NotIsolatedError, DbtError) as error:
            why = f"it has to be built first, and {error}"
            return Comparison(asset=id, verdict="not_compared", why=why)
        except MEASURE_ERRORS as error:
            why = describe_error(error).partition("\n")[0]
            found = Comparison(asset=id, verdict="not_compared", why=why)
            is_unread = isinstance(error, QueryError)
        else:
            is_unread = is_new or bool(found.columns_added)
            if not (is_new or id in self._paired) and (why := self.change.beyond_its_query(id)):
                found = found.but(verdict="not_compared", why=why)
        is_sound = is_unread and not self._needs_build(id) and self.change.runs(id)
        if is_sound and (why := self._new_failure(id)):
            self.failing[id] = why
            self.broken.add(id)
            return found.but(verdict="not_compared", why="it fails on today's data")
        return found

    def _new_failure(self, id: str) -> str:
        """A bad cast or a division by zero shows only once every value is worked out."""

        def failure(version: Version) -> str:
            try:
                side = _side(version.lab.live, id)
                side.aggregate([fill("max(length($v))", v=side.text(c)) for c in side.columns])
            except QueryError as error:
                return str(error).partition("\n")[0]
            return ""

        old = self.change.old
        try:
            why = failure(self.change.new)
            return "" if why and id in old.lab.graph and failure(old) else why
        except BudgetError as error:
            self.change.notes.append(f"{self.change.new.lab.label(id)} was not run: {error}")
            return ""

    def remarks(self) -> Iterator[Remark]:
        change = self.change
        for id, why in self.failing.items():
            culprit = change.culprit(id)
            yield Remark(
                rule="sql_error" if culprit == id else "breaks_downstream",
                message=f"{change.new.lab.label(id)} fails on today's data (values masked): {why}",
                **locations.of_edit(change, culprit),
            )

    def _needs_build(self, id: str) -> bool:
        """A snapshot is compared by its query, and what reads it needs the table."""
        change, graph = self.change, self.change.new.lab.graph
        above = graph.ancestors(id)
        if any(graph[one].kind == "snapshot" and self._differs(one) for one in above):
            return True
        if graph[id].kind == "snapshot":
            return id in change.unsure or any(one in change.unbuilt for one in above)
        return id in change.unbuilt

    def _compare(self, id: str) -> Comparison:
        change = self.change
        is_built = self._needs_build(id)
        worlds = (change.old.lab.live, change.new.lab.live)
        before, after = self.build.worlds(id, self._same) if is_built else worlds
        old, new = _side(before, id), _side(after, id)
        if self._names_people(id, old, new):
            raise QueryError("the names of its columns come from values that look personal")
        shared = [column for column in new.columns if column in old.columns]
        dialect = change.new.lab.dialect
        found = Comparison(
            asset=id,
            verdict="identical",
            columns_added=tuple(c for c in new.columns if c not in shared),
            columns_removed=tuple(c for c in old.columns if c not in shared),
            columns_retyped=tuple(
                c
                for c in shared
                if len({family(s.columns[c].type, dialect) for s in (old, new)}) > 1
            ),
        )
        if change.new.lab.graph[id].materialized == "ephemeral":  # only its readers see its columns
            found = Comparison(asset=id, verdict="identical")
        sums = checksums(old, shared), checksums(new, shared)
        if sums[0] != sums[1]:
            varying = [c for c in shared if sums[0].columns[c] != sums[1].columns[c]]
            varying = [c for c in varying if not new.is_float(c)]
            settled = None if is_built else self._without_ties(found, shared, varying)
            found = settled or self._pair(found, (old, new), shared, sums, is_built)
        verdicts: dict[Verdict, object] = {
            "numbers_change": id in self._paired,
            "columns_change": found.columns_removed or found.columns_retyped,
            "unstable": found.unstable_rows or found.unstable_columns,
            "new_columns": found.columns_added,
        }
        verdict = next((verdict for verdict, holds in verdicts.items() if holds), "identical")
        # A reader can tell more: a union goes by position, and a division by type.
        if verdict == "identical" and [*old.columns.values()] == [*new.columns.values()]:
            self._same.add(id)
        return found.but(verdict=verdict)

    def _names_people(self, id: str, *sides: Side) -> bool:
        """A pivot makes columns of labels, and a diff would show those."""
        graph = self.change.new.lab.graph
        if not any("pivot" in graph[one].raw_sql.lower() for one in (id, *graph.ancestors(id))):
            return False
        names = {column.name for side in sides for column in side.columns.values()}
        return bool(personal_labels((), {name for name in names if not name.isidentifier()}))

    def _without_ties(
        self, found: Comparison, shared: Sequence[str], varying: Sequence[str]
    ) -> Comparison | None:
        """None if no result depends on the order of rows, or if tied rows cannot be sorted."""
        id, worlds = found.asset, (self.change.old.lab.live, self.change.new.lab.live)
        breaks = tie_breaks(id, *worlds)
        for ties in breaks:
            try:
                old, new = (_side(world, id, ties) for world in worlds)
                sums = checksums(old, shared), checksums(new, shared)
            except QueryError:  # not every engine sorts every type
                return None
            if sums[0] != sums[1]:
                paired = self._pair(found, (old, new), shared, sums, False, ties)
                if paired != found or id in self._paired:
                    return paired
        return found.but(unstable_columns=tuple(varying)) if breaks else None

    def _pair(
        self,
        found: Comparison,
        sides: tuple[Side, Side],
        shared: Sequence[str],
        sums: tuple[Checksums, Checksums],
        is_built: bool,
        ties: TieBreak | None = None,
    ) -> Comparison:
        """What differs between two runs of the same code is unstable, and no change."""
        id, (old, new), lab = found.asset, sides, self.change.new.lab
        unchanged = [c for c in shared if sums[0].columns[c] == sums[1].columns[c]]
        floats = {c for c in shared if old.is_float(c) or new.is_float(c)}
        reruns = [(s, first, checksums(s, shared)) for s, first in zip(sides, sums, strict=True)]
        if any(first.rows != again.rows for _, first, again in reruns):
            return found.but(unstable_rows=True)
        known = {c for c in shared if c not in unchanged and self._is_known_unstable(id, c)}
        varying = [
            {c for c in shared if first.columns[c] != again.columns[c]} - floats
            for _, first, again in reruns
        ]
        columns = [c for c in shared if c not in known.union(*varying)]
        key = key_of(lab, id, old, columns, unchanged)
        alike = unchanged if sums[0].rows == sums[1].rows else columns
        by = key or [c for c in columns if c in alike and c not in floats]
        for noisy, (side, first, again) in zip(varying, reruns, strict=True):
            noise = count_differences(side, side, columns, by) if first != again else Counts()
            if noise.added or noise.removed:
                return found.but(unstable_rows=True)
            noisy.update(noise.columns)
        unstable = known.union(*varying)
        self._unstable |= {Ref(id, column) for column in unstable}
        columns = [c for c in columns if c not in unstable]
        if counts := count_differences(old, new, columns, by):
            below = (lab.graph[one] for one in lab.graph.descendants(id))
            diff = Diff(
                asset=id,
                **vars(counts),
                rows_before=sums[0].rows,
                rows_after=sums[1].rows,
                key=key,
                exposures=tuple(one.id for one in below if not one.is_table),
            )
            self._paired[id] = _Paired(sides, columns, by, counts, diff, is_built, ties)
        return found.but(
            unstable_columns=tuple(c for c in shared if c in unstable),
            became_unstable=bool(varying[1] - varying[0] - known),
        )

    def _is_known_unstable(self, id: str, column: str) -> bool:
        """Made from an unstable column, or from the time or id that dbt gives each compile."""
        here = Ref(id, column)
        return any(
            one in self._unstable or one.column.lower() in stamped_columns(self.change, one.asset)
            for one in (here, *self.change.new.lab.lineage.upstream(here))
        )

    def _explained(self, paired: _Paired, in_full: bool) -> Diff:
        change, diff, new = self.change, paired.diff, paired.sides[1]
        graph = change.new.lab.graph
        above = (*graph.ancestors(diff.asset), diff.asset)
        edited = [id for id in above if id in change.edited and self._differs(id)]

        def against(world: World) -> Counts:
            other = _side(world, diff.asset, paired.ties)
            columns = [column for column in paired.columns if column in other.columns]
            if not set(paired.by) <= set(columns):
                raise QueryError("Without that line the model lacks its key.")
            return count_differences(other, new, columns, paired.by)

        try:
            trial = against if in_full and not paired.is_built else None
            parents = [self._diffs.get(p) for p in graph[diff.asset].parents if self._differs(p)]
            given = [line for one in parents if one for line in one.lines]
            if given and not trial and diff.asset not in edited:
                lines = inherited_lines(given, paired.counts)
            else:
                lines = lines_behind(change, edited, paired.counts, trial)
            diff = diff.but(lines=tuple(lines))
            totals = Totals(change, diff.asset, paired.sides, paired.columns, diff.columns)
            shown, largest = totals.overall()
            diff = diff.but(totals=shown, largest_move=largest)
            diff = diff.but(breakdowns=tuple(totals.breakdowns()) if in_full else ())
        except MEASURE_ERRORS as error:
            why = describe_error(error).partition("\n")[0]
            change.notes.append(f"The diff of {graph[diff.asset].label} lacks details: {why}")
        # A doubtful list of lines is cut short, so then every edit above has to be named.
        is_sure = diff.lines and all(line.confirmed for line in diff.lines)
        causes = [line.asset for line in diff.lines] if is_sure else edited
        named = change.is_acknowledged
        return diff.but(acknowledged=named(diff.asset) or bool(causes and all(map(named, causes))))
