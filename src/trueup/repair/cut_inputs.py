"""Mends a microbatch model that dbt gives only each batch's rows of a lookup table."""

from collections.abc import Iterator, Sequence
from datetime import date

from sqlglot import exp
from sqlglot.optimizer.scope import Scope, traverse_scope

from trueup.core.incidents import Incident
from trueup.core.plans import CheckResult, Edit
from trueup.graph.trees import STORED_AND_RECOMPUTED, asset_of, ref
from trueup.measure.arrival import last_settled
from trueup.measure.code_versions import same_sql
from trueup.measure.findings import Finding
from trueup.measure.lab import Lab
from trueup.measure.probe_queries import history, matches
from trueup.measure.probes import JoinProbe, probes_of
from trueup.measure.reconcile import counts_and_sums, whole_and_cut
from trueup.measure.tables import table_of
from trueup.measure.wording import listed
from trueup.repair.build_check import with_build
from trueup.repair.code_fixes import Outcome, proposal_of
from trueup.repair.jinja import Source, Splice
from trueup.repair.proof import UnsafeError
from trueup.repair.reach import cut_inputs
from trueup.repair.rehearsal import Stage, still_works, until_failure
from trueup.sql.build import Node, fill
from trueup.sql.row_wise import mixes_rows
from trueup.sql.time import FIRST_REAL_DAY


def read_whole(stage: Stage, finding: Finding) -> Outcome:
    """Proposes `.render()`, by which dbt leaves a `ref` or a `source` uncut."""
    lab, model = stage.lab, finding.cause.asset
    cut, path = cut_inputs(finding.symptoms), lab.graph[model].path
    names = listed(map(lab.label, cut))
    source = Source((path and stage.code.read(path)) or "", lab.dialect)
    written, splices = lab.lineage[model].written, list[Splice]()
    for parent in cut:
        spans = source.references(lab.graph[parent])
        if not (spans and written and len(spans) == _reads(written, parent)):
            why = (
                f"No fix: no file of this project names {lab.label(parent)} plainly enough to edit."
            )
            return Outcome(notes=(why,))
        ends = (source.text.rindex(")", start, end) + 1 for start, end in spans)
        splices += [Splice(end, end, ".render()") for end in ends]
    edits = (Edit(path=path or "", before=source.text, after=source.spliced(splices)),)
    rehearsal = with_build(lab, stage.code, edits, until_failure(_checks(stage, finding, edits)))
    if not rehearsal.passed:
        check = rehearsal.checks[-1]
        why = f"No fix: `.render()` failed the check '{check.name}'. {check.detail}"
        return Outcome(notes=(why.strip(),))
    title = f"Read all of {names} in each batch of {lab.label(model)}"
    return Outcome(proposal_of(stage, finding, title, edits, rehearsal))


def _checks(stage: Stage, finding: Finding, edits: Sequence[Edit]) -> Iterator[CheckResult]:
    lab, model = stage.lab, finding.cause.asset
    cut = cut_inputs(finding.symptoms)
    for parent in cut:
        is_lookup = is_looked_up(lab, model, parent)
        yield CheckResult(
            name=f"each row looks up at most one row of {lab.label(parent)}",
            passed=is_lookup,
            detail="" if is_lookup else "The model may be meant to read only a batch's rows of it.",
        )
    stage.code.prepare(edits)
    new = lab.for_code(stage.code.edited(edits))
    yield CheckResult(name="its SQL is otherwise the same", passed=same_sql(lab, new, model))
    left = sum(whole_and_cut(new, model, parent, lab.today) is not None for parent in cut)
    yield CheckResult(name="inputs that are cut", before=len(cut), after=left, passed=not left)
    yield from still_works(stage, new, finding, edits)


def _reads(tree: Node, parent: str) -> int:
    return sum(asset_of(table) == parent for table in tree.find_all(exp.Table))


def is_looked_up(lab: Lab, model: str, parent: str) -> bool:
    """A day's count of page views, or its events one by one, would change their meaning."""

    def inputs(scope: Scope) -> set[str | None]:
        sources = [source for _, source in scope.selected_sources.values()]
        sources += scope.set_operation_scopes
        return {a for s in sources for a in (inputs(s) if isinstance(s, Scope) else [asset_of(s)])}

    written = lab.lineage[model].written
    assert written
    for scope in traverse_scope(written.copy()):
        if inputs(scope) == {parent} and any(map(mixes_rows, scope.walk())):
            return False
    joins = [
        probe
        for probe in probes_of(lab, model)
        if isinstance(probe, JoinProbe) and probe.forward and _reads(probe.other.rows, parent)
    ]
    return bool(joins) and not any(
        matches(lab.world, probe, history(lab, probe.side)).doubled for probe in joins
    )


def with_cut_days(lab: Lab, incident: Incident) -> Incident:
    """With the days that were built from a cut input, once the code reads all of it.

    They lack rows or values. A day that merely has other values may be right as it is.
    """
    cuts = [s for s in incident.symptoms if s.metric == "cut_input"]
    model = incident.cause.asset
    table = table_of(lab, model) if cuts and model in lab.catalog else None
    if not (table and table.event):
        return incident
    figures = counts_and_sums(table)
    query = "select $day, $figures from $t as t where $w group by 1"
    holes = {
        "day": table.event.day(),
        "w": table.event.from_day(lab.first_day if table.large else FIRST_REAL_DAY),
    }
    held, given = (
        {day: row for day, *row in lab.world.rows(fill(query, figures=figures, t=rows, **holes))}
        for rows in (ref(model, binding) for binding in STORED_AND_RECOMPUTED)
    )
    least, settled = min(s.observed or 0 for s in cuts) / 2, last_settled(lab, model)

    def short(which: slice) -> set[date]:
        return {
            day
            for day in given
            if min(held, default=day) <= day <= max(held, default=day)
            for has, should in zip(
                held.get(day, [0] * len(figures))[which], given[day][which], strict=True
            )
            if should and 1 - (has or 0) / should >= least
        }

    days = short(slice(len(table.kinds) + 1))
    if not any(day <= settled for day in days):
        if any(day <= settled for day in short(slice(None))):
            raise UnsafeError(
                f"only totals tell which days of {lab.label(model)} were built from a cut input, "
                "and a lookup table that has changed would look the same. Rebuild them with dbt"
            )
        return incident
    return incident.but(days=tuple(sorted(days)))
