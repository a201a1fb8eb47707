"""Builds and tests with real dbt what no query can stand for, on an isolated target."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from functools import cached_property

from sqlglot import exp

from trueup.connectors.dbt.compiler import selector
from trueup.connectors.dbt.isolated import IsolatedTarget, NodeResult
from trueup.connectors.warehouses.registry import open_writer
from trueup.core.assets import Asset
from trueup.core.base import Progress
from trueup.core.errors import DbtError, NotIsolatedError, QueryError
from trueup.core.interfaces import Warehouse
from trueup.features.review import locations
from trueup.features.review.change import Change, Version
from trueup.features.review.types import Remark
from trueup.measure.wording import listed
from trueup.measure.world import World
from trueup.sql.build import Node, fill, render, table
from trueup.workspace.workspace import Workspace

_FAILED = ("error", "fail")


@dataclass
class IsolatedBuild:
    """The target is opened when it is first needed, and most reviews never need it."""

    workspace: Workspace
    change: Change
    fork: str
    broken: Collection[str | None]  # assets with an error that is reported already
    opened: ExitStack
    progress: Progress
    results: dict[str, NodeResult] = field(default_factory=dict)
    untested: list[str] = field(default_factory=list)  # the names of unit tests that did not run
    _saved: dict[str, Node] = field(default_factory=dict)
    _failure: Exception | None = None
    _under_way: Future[None] | None = None

    def start_unit_tests(self) -> None:
        """They are due whatever the diff finds, so dbt runs them while it is worked out."""
        units = self._runnable_units()
        wanted = [id for each in units.values() for id in each]
        # `dbt build` runs a unit test only with its model, and a second command costs more.
        tested = (model for id, model in self._unit_tests() if wanted and id in units)
        wanted += (id for id in self._with_inputs(tested) if not self._obstacle(id))
        with suppress(NotIsolatedError, DbtError):  # `remarks` meets it again, and says so
            if units and (run := self._prepare(id for id in wanted if not self._is_snapshot(id))):
                self._under_way = self.opened.enter_context(ThreadPoolExecutor(1)).submit(run)

    def worlds(self, id: str, same: Collection[str]) -> tuple[World, World]:
        """The base's and the branch's, over the same stored tables. `same` have not changed."""
        change, graph = self.change, self.change.new.lab.graph
        wanted = graph[id].parents if graph[id].kind == "snapshot" else (id,)
        needed = [
            one
            for one in self._with_inputs(wanted)
            if one not in same or not self._is_snapshot(one)
        ]
        if why := next(filter(None, map(self._obstacle, needed)), ""):
            raise NotIsolatedError(why)
        self._build([*needed, *self._in_one_go])
        if failed := [one for one in needed if not _is_built(self.results[one])]:
            raise QueryError(f"dbt could not build {graph[failed[0]].label}")
        built = {
            one: fill("select * from $t as t", t=exp.Table(this=exp.Var(this=result.relation)))
            for one, result in self.results.items()
            if one in needed
        }
        old = change.old.lab
        stale = (one for one in old.graph.assets if one in change.reached or one not in old.catalog)
        before = World(self._reader, old.lineage, overrides=dict(self._saved)).running(stale)
        return before, World(self._reader, change.new.lab.lineage, overrides=built)

    def remarks(self) -> Iterator[Remark]:
        """Unit tests, and the builds and data tests that no query could try."""
        change, graph = self.change, self.change.new.lab.graph
        units = dict(self._unit_tests())
        try:
            self._test()
        except (NotIsolatedError, DbtError) as error:
            change.notes.append(f"dbt's tests were not run, since {error}.")
        ran = (*_FAILED, "pass")
        self.untested = [
            change.new.nodes[id]["name"]
            for id in units
            if id not in self.results or self.results[id].status not in ran
        ]
        if self.untested:
            change.notes.append(f"These unit tests were not run: {listed(self.untested, 8)}.")
        failed = [id for id, result in self.results.items() if result.status in _FAILED]
        failed = [id for id in failed if id not in self.broken]
        standing = self._failing_on_the_base(failed)
        for id in failed:
            name, result = change.new.nodes[id]["name"], self.results[id]
            if id in standing:
                change.notes.append(f"In the isolated build, {name} fails on the base too.")
                continue
            asset = units.get(id) or (id if id in graph else graph.tests[id].parents[-1])
            culprit = change.culprit(asset)
            place = locations.of_edit(change, culprit)
            if culprit not in change.edited:  # the test itself is what changed
                place |= {"file": change.new.nodes[id]["original_file_path"], "line": None}
            # A failure's own text lists rows, so only an error's is passed on.
            why = f": {' '.join(result.message.split())[:300]}" if result.status == "error" else "."
            if id in graph:
                rule = "sql_error" if culprit == id else "breaks_downstream"
                yield Remark(rule=rule, message=f"dbt cannot build {name}{why}", **place)
            else:
                what = f"The {'unit ' * (id in units)}test {name} of {graph[asset].label}"
                yield Remark(rule="failing_test", message=f"{what} fails{why}", **place)

    def _unit_tests(self) -> Iterator[tuple[str, str]]:
        """Each that is new or edited, or whose model the change reaches, with that model."""
        change = self.change
        for id, node in change.new.nodes.items():
            if node["resource_type"] == "unit_test" and (read := node["depends_on"]["nodes"]):
                is_due = read[0] in change.reached or not self._is_as_on_the_base(id)
                if is_due and read[0] in change.new.lab.graph:
                    yield id, read[0]

    def _is_as_on_the_base(self, id: str) -> bool:
        new, old = self.change.new.nodes[id], self.change.old.nodes.get(id)
        parts = ("given", "expect", "overrides")
        return old is not None and all(new.get(part) == old.get(part) for part in parts)

    def _runnable_units(self) -> dict[str, list[str]]:
        """Each with what has to be built for it."""
        inputs = {
            id: self._inputs_of_unit_test(self.change.new, model)
            for id, model in self._unit_tests()
            if model not in self.broken
        }
        return {id: each for id, each in inputs.items() if not any(map(self._obstacle, each))}

    def _tests_after(self, building: Collection[str]) -> list[str]:
        """Those that can run once these are built, and have not run."""
        built = {*building, *(id for id, one in self.results.items() if one.status == "success")}
        tests = [id for id, each in self._runnable_units().items() if built.issuperset(each)]
        tests += [
            test.id
            for test in self.change.new.lab.graph.tests.values()
            if any(id in self.change.untried and id in built for id in test.parents)
            and built.issuperset(self._with_inputs(test.parents))
        ]
        return [id for id in tests if id not in self.results]

    def _test(self) -> None:
        new = [id for id in self._in_one_go if id not in self.change.old.lab.graph]
        inputs = (one for each in self._runnable_units().values() for one in each)
        self._build([*inputs, *self._with_inputs(new)])
        self._build(())  # for the tests that a failing one held back

    def _inputs_of_unit_test(self, version: Version, model: str) -> list[str]:
        """dbt takes the fixtures' types from built tables. A snapshot's are there already."""
        asset = version.lab.graph[model]
        read = (*asset.parents, *[model] * asset.is_incremental)
        return [id for id in self._with_inputs(read, version) if not self._is_snapshot(id, version)]

    def _failing_on_the_base(self, failed: Sequence[str]) -> set[str]:
        old, graph = self.change.old, self.change.old.lab.graph
        if not (known := [id for id in failed if self._is_as_on_the_base(id)]):
            return set()
        self.progress("Trying on the base what failed")
        inputs: list[str] = []
        for id in known:
            read = [id] if id in graph else old.nodes[id]["depends_on"]["nodes"]
            if old.nodes[id]["resource_type"] == "unit_test":
                inputs += self._inputs_of_unit_test(old, read[0])
            else:
                inputs += self._with_inputs([one for one in read if one in graph], old)
        safe = [id for id in inputs if not self._cannot_build(graph[id])]
        self.opened.close()  # on PostgreSQL both would build in the one scratch schema
        try:
            with self.workspace.project.isolated(revision=self.fork) as target:
                results = target.dbt("build", _selectors(old, safe), "--full-refresh")
                results |= target.dbt("test", _selectors(old, (i for i in known if i not in graph)))
        except (NotIsolatedError, DbtError) as error:
            self.change.notes.append(f"What failed could not be tried on the base: {error}")
            return set()
        return {id for id in known if id in results and results[id].status in _FAILED}

    @cached_property
    def _in_one_go(self) -> list[str]:
        """Each run of dbt costs seconds. A snapshot waits until it is known to change."""
        wanted = (self._with_inputs([id]) for id in self.change.tables if id in self.change.unbuilt)
        sound = (
            each
            for each in wanted
            if not any(self._is_snapshot(id) or self._obstacle(id) for id in each)
        )
        return list(dict.fromkeys(id for each in sound for id in each))

    def _with_inputs(self, ids: Iterable[str], version: Version | None = None) -> list[str]:
        """Those of them, and of what they read, that the warehouse does not hold as it will be."""
        lab = (version or self.change.new).lab
        near = {one for id in ids for one in (id, *lab.graph.ancestors(id))}
        return [
            id
            for id, asset in lab.graph.assets.items()
            if id in near
            and asset.kind in ("model", "seed", "snapshot")
            and asset.materialized != "ephemeral"
            and (id in self.change.reached or id not in lab.catalog)
        ]

    def _is_snapshot(self, id: str, version: Version | None = None) -> bool:
        return (version or self.change.new).lab.graph[id].kind == "snapshot"

    def _obstacle(self, id: str) -> str:
        asset = self.change.new.lab.graph[id]
        return f"{asset.label} has an error" if id in self.broken else self._cannot_build(asset)

    def _cannot_build(self, asset: Asset) -> str:
        """Python can reach anything, and the others would write to production's own places."""
        if asset.materialized == "external" or (asset.kind == "model" and not asset.sql):
            return f"{asset.label} is a Python model, an external file, or does not compile"
        if asset.kind == "snapshot" and self.change.new.lab.dialect != "duckdb":
            return f"the snapshot {asset.label} can be built only in a copy of a DuckDB file"
        if asset.is_incremental and asset.full_refresh is False:
            return f"{asset.label} allows no full refresh"
        return ""

    def _build(self, ids: Iterable[str]) -> None:
        if under_way := self._under_way:
            self._under_way = None
            under_way.result()
        if run := self._prepare(ids):
            run()

    def _prepare(self, ids: Iterable[str]) -> Callable[[], None] | None:
        """One command that builds and tests. It asks only dbt, so any thread may run it."""
        missing = [id for id in dict.fromkeys(ids) if id not in self.results]
        if not (tests := self._tests_after(missing)) and not missing:
            return None
        target, new = self._target, self.change.new
        doing = [f"building {listed(map(new.lab.label, missing))}"] * bool(missing)
        doing += [f"running {len(tests)} of dbt's tests"] * bool(tests)
        self.progress(f"On an isolated target: {' and '.join(doing)}")
        if snapshots := [new.lab.label(id) for id in missing if self._is_snapshot(id)]:
            self.change.notes.append(
                f"{listed(snapshots)} took a snapshot in the isolated build. So the differences "
                "below it include what its sources have changed since its last one."
            )

        def build(chosen: Iterable[str]) -> dict[str, NodeResult]:
            results = target.dbt("build", _selectors(new, chosen), "--full-refresh")
            return {id: one for id, one in results.items() if one.status != "skipped"}

        def run() -> None:
            results = (
                build([*missing, *tests]) if missing else target.dbt("test", _selectors(new, tests))
            )
            if any(id in results and results[id].status in _FAILED for id in tests):
                # dbt skips what lies below a failing test, and a unit test's own model.
                results |= build(id for id in missing if id not in results)
            self.results |= {id: NodeResult("skipped", None) for id in missing} | results

        return run

    @cached_property
    def _target(self) -> IsolatedTarget:
        if self._failure:
            raise self._failure
        try:
            target = self.opened.enter_context(self.workspace.project.isolated())
        except (NotIsolatedError, DbtError) as error:
            self._failure = error
            raise
        if target.has_rows:
            self._save_what_is_overwritten(target)
        return target

    def _save_what_is_overwritten(self, target: IsolatedTarget) -> None:
        """In the copy. The base's models are recomputed, but its seeds and snapshots are tables."""
        graph = self.change.old.lab.graph
        kept = (graph[id] for id in self.change.reached if id in graph)
        relations = {
            a.id: a.relation for a in kept if a.relation and a.kind in ("seed", "snapshot")
        }
        stored = self.workspace.warehouse.catalog(relations.values()) if relations else {}
        statements = []
        for id, relation in relations.items():
            # One that was never loaded fails to be read, rather than pass for the branch's.
            copy = table(relation.but(name=f"{relation.name}__trueup_base"))
            self._saved[id] = fill("select * from $t as t", t=copy)
            if relation in stored:
                rows = fill("select * from $t as t", t=table(relation))
                create = exp.Create(kind="TABLE", this=copy, expression=rows)
                statements.append(render(create, target.profile.adapter))
        if statements:
            open_writer(target.profile).transact(statements)

    @cached_property
    def _reader(self) -> Warehouse:
        reader = self.workspace.reader(usage=self.workspace.usage, profile=self._target.profile)
        return self.opened.enter_context(reader)


def _is_built(result: NodeResult) -> bool:
    return result.status == "success" and bool(result.relation)


def _selectors(version: Version, ids: Iterable[str]) -> list[str]:
    return sorted({selector(version.nodes[id]) for id in ids})
