"""`trueup review`: the working tree against where it left a base branch."""

import csv
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from contextlib import ExitStack
from functools import cache
from typing import Any, Literal, get_args

from pydantic import Field

from trueup.catalog.blast_radius import as_affected
from trueup.connectors.dbt.project import Compiled
from trueup.core.assets import Column
from trueup.core.base import Frozen, Progress, quiet, utc_now
from trueup.core.errors import ConfigError, DbtError, suggest
from trueup.core.incidents import Affected
from trueup.core.plans import Edit
from trueup.features.contracts.reading import binding
from trueup.features.review.change import Change, Version
from trueup.features.review.code_fixes import respellings
from trueup.features.review.data.comparison import Comparer, not_compared
from trueup.features.review.isolated_build import IsolatedBuild
from trueup.features.review.policy import applicable
from trueup.features.review.rules.data_changes import beyond_limits
from trueup.features.review.rules.effects import lineage_changes, number_changes
from trueup.features.review.rules.incremental import doubling, stale_tables
from trueup.features.review.rules.registry import not_parsed, remarks
from trueup.features.review.settings import REVIEW
from trueup.features.review.types import (
    Comparison,
    Diff,
    LineageChange,
    NumberChange,
    Remark,
    Verdict,
)
from trueup.graph.graph import Graph
from trueup.graph.lineage import Lineage
from trueup.graph.manifest import read_manifest
from trueup.graph.selectors import select
from trueup.measure.lab import Lab
from trueup.measure.wording import listed
from trueup.sql.dialects import dialect_named
from trueup.workspace.project_code import ProjectCode
from trueup.workspace.scan_history import ScanHistory, open_lab
from trueup.workspace.workspace import Workspace

Read = Callable[[str], str | None]
PACKAGES = (
    "packages.yml",
    "dependencies.yml",
    "package-lock.yml",
)  # both sides use those installed
_BREAKS = ("does_not_compile", "sql_error", "unknown_column")


class Review(Frozen):
    base: str  # the commit at which the branch left it
    target: str
    mode: Literal["local", "sandbox", "static"] = "local"
    findings: tuple[Remark, ...]
    changed: tuple[str, ...] = ()
    lineage: tuple[LineageChange, ...] = ()
    blast_radius: tuple[str, ...] = ()
    affected: tuple[Affected, ...] = ()
    numbers: tuple[NumberChange, ...] = ()
    verdict: Verdict = "not_compared"  # the gravest of the comparisons'
    comparisons: tuple[Comparison, ...] = ()
    diffs: tuple[Diff, ...] = ()
    unseen: tuple[str, ...] = ()  # changed files that no comparison covers
    untested: tuple[str, ...] = ()  # unit tests that were due and did not run
    fix: str | None = None  # a diff that `git apply` takes at the repository's root
    edits: tuple[Edit, ...] = Field((), exclude=True)  # the same
    unfinished: dict[str, str] = {}  # the rules that were stopped, and why
    notes: tuple[str, ...] = ()

    @property
    def faults(self) -> list[Remark]:
        """The errors that an edit should mend. The others wait for their author's decision."""
        decided = ("data_change", "needs_full_refresh")
        return [f for f in self.findings if f.severity == "error" and f.rule not in decided]

    @property
    def exit_status(self) -> int:
        errors = any(finding.severity == "error" for finding in self.findings)
        return 1 if errors else 3 if self.unfinished else 0


def review(
    workspace: Workspace, base: str, progress: Progress = quiet, reads_data: bool = True
) -> Review:
    fork = workspace.git.fork_point(base)
    workspace.warehouse.rows("select 1")  # a warehouse that is down fails here, not inside dbt
    code = ProjectCode(workspace, utc_now())
    progress("Compiling the branch and its base")
    branch, its_base = workspace.project.compile_with(fork)
    try:
        compiled: Compiled | DbtError = branch()
    except DbtError as error:
        compiled = error
    try:
        before = its_base()
    except DbtError as error:
        raise DbtError(f"The base, {fork[:8]}, cannot be compared with. {error}") from None
    if isinstance(compiled, DbtError):
        remark = not_parsed(str(compiled), workspace.graph_of(before), code.read)
        return reported(workspace, fork, [remark])

    graph = workspace.graph_of(compiled)
    workspace.settings, gone = applicable(workspace.settings, graph)
    # The clock matters to declared checks alone, and working it out costs queries.
    clock = None if workspace.settings.checks and reads_data else utc_now()
    lab = open_lab(workspace, ScanHistory(), clock, graph)
    earlier = lab.for_code(workspace.graph_of(before))
    old = _version(workspace, earlier, before, cache(lambda path: code.read(path, fork)), (), fork)
    new = _version(workspace, lab, compiled, code.read)
    change = Change(old, new, reads_data, required=required_properties(workspace, graph))
    bound = binding(workspace, earlier.graph, fork, code.read)
    change.contracts, change.prefix = bound.contracts, workspace.git.prefix
    change.notes += bound.notes
    change.notes += [f"trueup.yml names {listed(gone)}, which the branch lacks."] * bool(gone)
    change.acknowledged = workspace.git.acknowledged(fork)
    for name in change.acknowledged:
        if not any(one.is_among([name]) for one in graph.assets.values()):
            hint = suggest(name, map(lab.label, graph.assets))
            change.notes.append(f"`Changes-data` names {name}, which is no model.{hint}")
    progress(f"Checking what changed: {listed(map(lab.label, change.edited)) or 'no SQL'}")
    _forget_unbuilt(change)
    found, unfinished = remarks(change)
    edits = _fix(workspace, change, found, progress)
    comparisons, diffs = not_compared(change, "this review reads no data"), list[Diff]()
    with ExitStack() as opened:
        broken = {one.asset for one in found if one.severity == "error" and one.rule in _BREAKS}
        build = IsolatedBuild(workspace, change, fork, broken, opened, progress)
        if reads_data:
            build.start_unit_tests()
            progress("Comparing the data")
            comparer = Comparer(change, build, broken)
            diffs, comparisons = comparer.run(), list(comparer.comparisons.values())
            found += [*comparer.remarks(), *build.remarks()]
    found += [*stale_tables(change, found, comparisons, diffs), *doubling(change)]
    return reported(
        workspace,
        fork,
        [*found, *beyond_limits(workspace.settings, change, comparisons, diffs, broken)],
        **data_of(comparisons, [at for at in workspace.git.changed_since(fork) if at in PACKAGES]),
        diffs=tuple(diffs),
        untested=tuple(build.untested),
        **effects_of(change),
        numbers=tuple(number_changes(change, diffs)),
        fix=workspace.git.diff(edits) or None,
        edits=edits,
        unfinished=unfinished,
        notes=(
            *change.notes,
            *_limits(
                change,
                [*build.results, *(c.asset for c in comparisons if c.verdict == "identical")],
            ),
        ),
    )


def reported(workspace: Workspace, fork: str, found: Sequence[Remark], **more: Any) -> Review:
    rooted = (f.but(file=f.file and workspace.git.prefix + f.file) for f in found)
    return Review(
        base=fork,
        target=f"{workspace.project.profile.target} ({workspace.warehouse.identity})",
        findings=tuple(sorted(rooted, key=lambda f: (f.severity, f.file or "", f.line or 0))),
        **more,
    )


def data_of(comparisons: Sequence[Comparison], unseen: Sequence[str]) -> dict[str, Any]:
    verdicts = [one.verdict for one in comparisons] + ["not_compared"] * bool(unseen)
    gravest = max(verdicts, key=get_args(Verdict).index, default="identical")
    return {"comparisons": tuple(comparisons), "verdict": gravest, "unseen": tuple(unseen)}


def effects_of(change: Change) -> dict[str, Any]:
    below = [id for id in change.reached if id not in change.edited]
    return {
        "changed": change.edited,
        "lineage": tuple(lineage_changes(change)),
        "blast_radius": below,
        "affected": [as_affected(change.new.lab.graph[id]) for id in below],
    }


def required_properties(
    workspace: Workspace, graph: Graph
) -> dict[str, dict[str, tuple[str, ...]]]:
    """For each of the project's own models."""
    domains, required = workspace.settings.domains, defaultdict[str, dict[str, Any]](dict)
    for name, wanted in REVIEW.of(workspace.settings).required_properties.items():
        if name not in domains:
            raise ConfigError(
                f"`review.required_properties` names {name}, which is no domain."
                f"{suggest(name, domains)}"
            )
        for id in sorted(select(graph, domains[name].select)):
            if graph[id].kind == "model" and graph[id].path:
                required[id] |= wanted
    return required


def _version(
    workspace: Workspace,
    lab: Lab,
    compiled: Compiled,
    read: Read,
    edits: Sequence[Edit] = (),
    revision: str | None = None,
) -> Version:
    @cache
    def incremental() -> Lineage:
        other = workspace.project.compile(edits=edits, revision=revision, incremental=True)
        forms = read_manifest(other.manifest, other.origin).assets
        assets = (
            asset.but(sql=forms[id].sql or asset.sql)
            if asset.is_incremental and id in forms
            else asset
            for id, asset in lab.graph.assets.items()
        )
        twin = lab.for_code(Graph(lab.graph.project, assets, ()))
        twin.catalog = lab.catalog
        return twin.lineage

    nodes = compiled.manifest["nodes"] | (compiled.manifest.get("unit_tests") or {})
    return Version(lab, read, compiled.errors, incremental, nodes)


def _forget_unbuilt(change: Change) -> None:
    """What the warehouse holds of an edited seed or snapshot is not what the change makes it."""
    for version in (change.old, change.new):
        graph, catalog = version.lab.graph, version.lab.catalog
        unquoted = dialect_named(version.lab.dialect).unquoted
        for asset in (graph[id] for id in change.edited if id in graph):
            if asset.kind == "seed" and asset.path:
                header = (version.read(asset.path) or "").lstrip("\ufeff").partition("\n")[0]
                names = next(csv.reader([header.strip()], delimiter=max(",;|\t", key=header.count)))
                held = {column.name.lower(): column for column in catalog.get(asset.id, ())}
                catalog[asset.id] = tuple(
                    held.get(name.lower()) or Column(name=unquoted(name), type="unknown")
                    for name in names
                )
            elif asset.kind == "snapshot" or (asset.kind == "model" and not asset.sql):
                catalog.pop(asset.id, None)


def _fix(
    workspace: Workspace, change: Change, found: Sequence[Remark], progress: Progress
) -> list[Edit]:
    """Only if, reviewed in its turn, it removes findings and brings no error of its own."""
    if not (edits := respellings(change, found)):
        return []
    progress("Trying a repair")
    texts = {edit.path: edit.after for edit in edits}
    try:
        compiled = workspace.project.compile(edits=edits)
    except DbtError:
        return []
    lab = change.new.lab.for_code(workspace.graph_of(compiled))
    mended = _version(
        workspace, lab, compiled, lambda at: texts.get(at) or change.new.read(at), edits
    )
    again = Change(change.old, mended, change.reads_data, required=change.required)
    again.contracts = change.contracts
    _forget_unbuilt(again)
    left, unfinished = remarks(again)
    now, then = (
        {(f.rule, f.asset, f.column) for f in each if f.severity == "error"}
        for each in (found, left)
    )
    return edits if then < now and not unfinished else []


def _limits(change: Change, settled: Collection[str]) -> list[str]:
    lab = change.new.lab
    notes = [
        f"The columns of {lab.label(model)} were not traced: {gap}."
        for model in change.models
        if (gap := lab.lineage[model].gap)
    ]
    unbuilt = (
        m for m in change.models if m not in settled and lab.graph[m].materialized != "ephemeral"
    )
    if untried := [lab.label(model) for model in unbuilt if model in change.untried]:
        notes.append(
            f"The data tests of {listed(untried)} were not run: it, or something that it reads, "
            "cannot be parsed or has to be built first."
        )
    return notes
