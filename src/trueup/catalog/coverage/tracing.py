"""Follows each final column up to where its values are judged, and gathers the gaps on the way."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from io import StringIO
from typing import NamedTuple

from ruamel.yaml import YAML

from trueup.catalog.coverage.guards import Guarded, Guards
from trueup.catalog.coverage.types import (
    ALL_ROWS,
    BlindSpot,
    Check,
    CoverageReport,
    FinalColumn,
    Gap,
    Guard,
    Judged,
    State,
    TableCoverage,
    summary_of,
)
from trueup.catalog.monitor_readings import Reading
from trueup.connectors.warehouses.metered import limit_in
from trueup.core.base import utc_now
from trueup.core.settings import ScanSettings
from trueup.graph.tracing import Ref
from trueup.measure.code_versions import MATERIAL
from trueup.measure.lab import Lab
from trueup.measure.reach import is_final
from trueup.measure.seeds import MAX_ROWS
from trueup.measure.wording import listed, percent
from trueup.workspace.config import Config

_UNSEEN = ("ignored", "unreadable", "over_budget", "empty")
_UNJUDGED = ("values_not_judged", "personal_data")
_MOST_GUARDS = 8  # for a column, which may be made from hundreds of tested ones
_NO_GIT = (
    "Commits were not examined, so a change of code that moves a number is not noticed as such. "
    "That takes a git checkout with its history, and a project that dbt can compile."
)
Lack = tuple[Gap, str]  # with the column of the gap's table that it is about, if only one


class _Path(NamedTuple):
    checks: tuple[Check, ...] = ()
    gaps: frozenset[Lack] = frozenset()
    guards: tuple[Guard, ...] = ()

    @property
    def state(self) -> State:
        is_seen = self.checks or any(not guard.idle for guard in self.guards)
        return "blind" if not is_seen else "partly" if self.gaps else "watched"


class Tracing:
    def __init__(
        self,
        lab: Lab,
        config: Config,
        readings: Mapping[str, Reading],
        unreadable: Mapping[str, str],
        checks_commits: bool,
    ) -> None:
        self._lab, self._config, self._readings = lab, config, readings
        self._unreadable, self._checks_commits = unreadable, checks_commits
        self._written = {lab.graph.resolve(name).id: name for name in config.assets}
        self._paths: dict[Ref, _Path] = {}
        self._gaps: dict[str, _Path] = {}  # of each table as a whole
        self._rows: dict[str, _Path] = {}
        self._roots: dict[str, frozenset[str]] = {}
        self._guards: dict[str, dict[str, Guarded]] = {}
        guards = Guards(lab)
        for id, asset in lab.graph.assets.items():  # parents first
            if asset.is_table:
                self._guards[id] = guards.of(id, self._names(id))
                self._follow(id)

    def judged(self, id: str) -> int:
        """How many of a table's columns a monitor judged, here or where they come from."""
        return sum(bool(path.checks) for _, path in self._columns(id))

    def report(self) -> CoverageReport:
        graph = self._lab.graph
        readers = {
            id: tuple(child for child in graph.children(id) if not graph[child].is_table)
            for id in self._gaps
        }
        finals = {id: list(self._columns(id)) for id in self._gaps if is_final(graph, id)}
        paths = [path for columns in finals.values() for _, path in columns]
        reach = Counter(gap for path in paths for gap in {gap for gap, _ in path.gaps})
        gaps = sorted(reach, key=lambda gap: (-reach[gap], gap.asset, gap.why))
        places, names = {gap: n for n, gap in enumerate(gaps)}, {gap: set[str]() for gap in gaps}
        for gap, name in {lack for path in paths for lack in path.gaps if lack[1]}:
            names[gap].add(self._lab.spelling(gap.asset, name))
        worst = sorted(finals, key=lambda id: -sum(p.state != "watched" for _, p in finals[id]))
        columns = tuple(
            FinalColumn(
                asset=id,
                column=self._lab.spelling(id, name),
                state=path.state,
                checks=path.checks,
                guards=path.guards,
                blind_spots=tuple(sorted({places[gap] for gap, _ in path.gaps})),
            )
            for id in worst
            for name, path in finals[id]
        )
        return CoverageReport(
            scanned_at=utc_now(),
            summary=summary_of(columns),
            blind_spots=tuple(self._blind_spot(gap, names[gap], reach[gap]) for gap in gaps),
            columns=columns,
            exposures={id: readers[id] for id in finals if readers[id]},
            notes=(_NO_GIT,) * (not self._checks_commits),
        )

    def _columns(self, id: str) -> Iterator[tuple[str, _Path]]:
        if id not in self._gaps:
            return
        lab, whole = self._lab, self._gaps[id]
        is_unseen = any(gap.kind in _UNSEEN for gap, _ in whole.gaps)
        outputs = lab.lineage[id].outputs
        for name in self._names(id):
            if name in outputs and outputs[name].volatile and not outputs[name].inputs:
                continue  # the time of the run is no data
            path = self._path(Ref(id, name))
            yield name, _Path(gaps=path.gaps) if is_unseen else path

    def _names(self, id: str) -> Sequence[str]:
        reading = self._readings.get(id)
        return (reading and reading.columns) or self._lab.lineage.columns(id) or ["*"]

    def _guarded(self, ref: Ref, path: _Path) -> _Path:
        if not (own := self._guards.get(ref.asset, {}).get(ref.column)):
            return path
        unjudged = {lack for lack in path.gaps if lack[0].kind in _UNJUDGED}
        # A test of a value that is made of several says little about each of them.
        closed = unjudged if own.has_values_judged and len(unjudged) == 1 else set()
        return _Path(path.checks, path.gaps - closed, _few((*own.guards, *path.guards)))

    def _path(self, ref: Ref) -> _Path:
        if ref not in self._paths:
            self._paths[ref] = self._guarded(ref, self._untraced(ref))
        return self._paths[ref]

    def _untraced(self, ref: Ref) -> _Path:
        whole = self._gaps.get(ref.asset, _Path())
        if whole.checks or any(gap.kind in (*_UNSEEN, "no_lineage") for gap, _ in whole.gaps):
            return whole
        if self._lab.is_root(ref.asset) and not self._own(ref.asset).columns:
            why = "No model reads it, so at most its freshness is watched."
            return _lacking(Gap(kind="values_not_judged", asset=ref.asset, why=why))
        why = "Its stored columns and its code differ, so not every column can be traced."
        return _lacking(Gap(kind="no_lineage", asset=ref.asset, why=why), column=ref.column)

    def _own(self, id: str) -> TableCoverage:
        reading = self._readings.get(id)
        is_read = reading and id not in self._unreadable
        return (reading.coverage if reading and is_read else None) or TableCoverage()

    def _follow(self, id: str) -> None:
        lab, own, asset = self._lab, self._own(id), self._lab.graph[id]
        self._gaps[id] = whole = _lacking(*self._table_gaps(id))
        if lab.is_root(id):
            self._roots[id] = frozenset([id])
            if self._is_code(id) and not whole.gaps:
                words = f"a commit that moves a result by {percent(MATERIAL)}"
                check = Check(
                    metric="code_change",
                    asset=id,
                    against="commits",
                    smallest=MATERIAL,
                    detects=words,
                )
                self._gaps[id] = self._rows[id] = _Path((check,))
                return
        else:
            above = (self._roots.get(parent, ()) for parent in asset.parents)
            self._roots[id] = frozenset[str]().union(*above)
        self._rows[id] = rows = self._guarded(Ref(id, ALL_ROWS), self._rows_of(id, whole))
        for name, trace in lab.lineage[id].outputs.items() if not lab.is_root(id) else ():
            inputs = [self._path(ref) for ref in trace.inputs]
            if name in own.columns:  # parsed here, so what is above only has to deliver it
                gaps = (k for p in inputs for k in p.gaps if k[0].kind != "values_not_judged")
                inputs = [_path_of(own.columns[name], name), _Path(gaps=frozenset(gaps))]
            if trace.adds or not (trace.inputs or lab.lineage[id].outside):
                inputs.append(rows)
            self._paths[Ref(id, name)] = self._guarded(Ref(id, name), _merged([whole, *inputs]))
        for name, judged in own.columns.items() if lab.is_root(id) else ():
            path = _merged([whole, _path_of(judged, name)])
            self._paths[Ref(id, name)] = self._guarded(Ref(id, name), path)

    def _rows_of(self, id: str, whole: _Path) -> _Path:
        """What tells that the count of its rows is right. A lookup table adds none of its own."""
        if self._lab.is_root(id):
            return _merged([whole, _path_of(self._own(id).columns.get(ALL_ROWS, Judged()), "")])
        parents = [parent for parent in self._lab.graph[id].parents if parent in self._rows]
        facts = [p for p in parents if not all(self._own(r).is_lookup for r in self._roots[p])]
        return _merged([whole, *(self._rows[parent] for parent in facts or parents)])

    def _is_code(self, id: str) -> bool:
        """Whether it changes only with a commit that is examined."""
        asset, reading = self._lab.graph[id], self._readings.get(id)
        is_small_seed = asset.kind == "seed" and reading is not None and reading.rows <= MAX_ROWS
        return is_small_seed and self._checks_commits and asset.path is not None

    def _table_gaps(self, id: str) -> Iterator[Gap]:
        lab, asset, reading = self._lab, self._lab.graph[id], self._readings.get(id)
        if lab.settings(id).ignore:
            why, setting = "trueup.yml says to ignore it.", ("assets", "ignore", False)
            yield Gap(kind="ignored", asset=id, why=why).but(setting=setting)
            return
        if error := self._unreadable.get(id) or (reading and reading.unreadable):
            yield self._unread(id, error)
            return
        yield from self._own(id).gaps
        if lab.is_root(id):
            return
        if gap := lab.lineage[id].gap:
            yield Gap(kind="no_lineage", asset=id, why=f"Its columns cannot be traced: {gap}.")
        elif outside := lab.lineage[id].outside:
            why = f"It reads {listed(outside)} without ref() or source(), which is not followed."
            yield Gap(kind="undeclared_input", asset=id, why=why, advice="Declare it to dbt.")
        is_examined = self._checks_commits and asset.path
        if asset.kind == "model" and not (self._own(id).is_reconciled or is_examined):
            lack = "a package owns its code" if self._checks_commits else "no commit was examined"
            why = f"It is not reconciled and {lack}, so a change of its SQL may pass."
            yield Gap(kind="no_commit_checks", asset=id, why=why)

    def _unread(self, id: str, error: str) -> Gap:
        limit = limit_in(error)
        if limit and (now := getattr(self._config.scan.on(self._lab.dialect), limit)):
            more = max(2 * now, getattr(ScanSettings(), limit) or 0)
            return Gap(kind="over_budget", asset=id, why=error, setting=("scan", limit, more))
        return Gap(kind="unreadable", asset=id, why=f"It could not be read: {error}")

    def _blind_spot(self, gap: Gap, columns: set[str], reaches: int) -> BlindSpot:
        text = None
        if gap.setting:
            section, key, value = gap.setting
            # Under the name that the file has, since a second entry would replace the first.
            name = self._written.get(gap.asset, gap.asset)
            entry: object = {key: value}
            text = _as_yaml({section: {name: entry} if section == "assets" else entry})
        return BlindSpot(
            kind=gap.kind,
            asset=gap.asset,
            why=gap.why,
            advice=gap.advice,
            yaml=text,
            source_columns=tuple(sorted(columns)),
            reaches=reaches,
        )


def _as_yaml(document: object) -> str:
    yaml, text = YAML(typ="safe", pure=True), StringIO()
    yaml.default_flow_style = False
    yaml.dump(document, text)
    return text.getvalue()


def _lacking(*gaps: Gap, column: str = "") -> _Path:
    return _Path(gaps=frozenset((gap, column) for gap in gaps))


def _path_of(judged: Judged, column: str) -> _Path:
    return _lacking(*judged.gaps, column=column)._replace(checks=judged.checks)


def _merged(paths: Iterable[_Path]) -> _Path:
    """Of each kind of check the least sensitive stays, so that its figure holds for the others."""
    some = [path for path in paths if any(path)]
    if len(some) == 1:
        return some[0]
    weakest: dict[tuple[str, str], Check] = {}
    for check in (check for path in some for check in path.checks):
        other = weakest.setdefault((check.metric, check.against), check)
        if check.smallest > other.smallest:
            weakest[check.metric, check.against] = check
    gaps = frozenset[Lack]().union(*(path.gaps for path in some))
    return _Path(tuple(weakest.values()), gaps, _few(g for path in some for g in path.guards))


def _few(guards: Iterable[Guard]) -> tuple[Guard, ...]:
    """Those that ran come first, so that cutting the list never changes a column's state."""
    once = {id(guard): guard for guard in guards}  # each is made once, and hashing it is slow
    return tuple(sorted(once.values(), key=lambda guard: bool(guard.idle))[:_MOST_GUARDS])
