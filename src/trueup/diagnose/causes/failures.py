"""What dbt itself reported: a failed model, a skipped one, or a failed test."""

from dataclasses import replace

from sqlglot import exp

from trueup.diagnose.case import Case, harmless
from trueup.diagnose.causes.duplicates import doubled, taken_twice
from trueup.diagnose.causes.nulls import surge
from trueup.diagnose.causes.schemas import NUMBER
from trueup.diagnose.onset import first_of
from trueup.domain.assets import DataTest
from trueup.domain.errors import BudgetError, QueryError
from trueup.domain.incidents import Cause, Evidence, Symptom
from trueup.graph.tracing import Flow, Ref
from trueup.graph.trees import ref
from trueup.lab.compare import yardstick
from trueup.lab.dbt_tests import fails, failures_query
from trueup.lab.findings import Finding
from trueup.lab.lab import Lab
from trueup.lab.survey import column_named
from trueup.lab.tables import table_of
from trueup.sql.build import Node, col, count_if, fill, lit
from trueup.sql.shapes import text
from trueup.sql.time import ISO_TIME


def run_failure(case: Case, symptom: Symptom) -> Finding | None:
    lab, model = case.lab, symptom.asset
    above = case.found([*lab.graph.ancestors(model), model])
    stopped = [f for f in above if not f.harmless and any(s.metric in _STOPS for s in f.symptoms)]
    if stopped:
        return stopped[0]
    label = lab.label(model)
    at = next((r.at for r in lab.options.results if r.node == model), None)
    if symptom.metric == "sql_error" and not case.on(model, "run_error"):
        summary = f"The SQL of {label} fails: {symptom.detail}"
        return Finding(Cause(kind="unknown", asset=model, ruled_out=_NOT_SCHEMA), summary)
    what = "was skipped" if symptom.metric == "run_skipped" else "failed"
    summary = f"{label} {what} in dbt's last run" + (
        f": {symptom.detail}" if symptom.detail else ""
    )
    cause = Cause(kind="run_failure", asset=model, since=at)
    if not lab.graph[model].sql:
        return Finding(cause, summary)
    try:
        stick = yardstick(lab, model, lab.live.describe(ref(model)), by_day=False)
        stick.take(lab.live, ref(model))
    except BudgetError:
        raise
    except QueryError as error:
        return _bad_values(lab, model) or Finding(
            cause, summary, notes=(f"No rerun: it would fail again. {error}",)
        )
    query = fill("select count(*) as all_rows from $t as t", t=ref(model))
    evidence = lab.live.show(query, lambda n: f"Its SQL runs now, and gives {n:,} rows")
    return Finding(cause.but(evidence=(evidence,)), summary + ". Its SQL runs now")


_STOPS = ("sql_error", "run_error", "run_skipped", "dbt_test")
_NOT_SCHEMA = ("No source column has gone or changed type.", "No recent commit explains it.")


def _bad_values(lab: Lab, model: str) -> Finding | None:
    """A text column that is cast on its way here, and has a few values of another form."""
    for root in lab.roots_of(model):
        table = table_of(lab, root)
        for name in (name for name, kind in table.kinds.items() if kind == "text"):
            reached = [r for r in lab.lineage.downstream(Ref(root, name)) if r.asset == model]
            for noun, form in (("numbers", NUMBER), ("times", ISO_TIME)) if reached else ():
                bad = fill("not regexp_matches($c, $form)", c=text(col(name)), form=form)
                query = "select $bad as unlike, count($c) as with_value from $t"
                shown = lab.world.show(
                    fill(query, bad=count_if(bad), c=col(name), t=ref(root)),
                    lambda k, n, noun=noun: f"{k:,} of {n:,} values are no {noun}",
                )
                unlike, rows = (int(value or 0) for value in shown.result[0])
                if 0 < unlike < rows / 2:
                    onset = first_of(lab, table, bad)
                    return Finding(
                        Cause(
                            kind="format_change",
                            asset=root,
                            column=name,
                            since=onset.since,
                            first_bad_load=onset.first_load,
                            evidence=(shown, *onset.evidence),
                        ),
                        f"{unlike:,} values of {lab.label(root, name)} are no longer {noun}, and "
                        f"{lab.label(model)} fails on them",
                        onset.days,
                    )
    return None


def failed_test(case: Case, symptom: Symptom) -> Finding | None:
    lab, test = case.lab, case.lab.graph.tests[symptom.subject or ""]
    name = column_named(lab, lab.kinds(symptom.asset), test.column)
    origins = lab.lineage.origins(Ref(symptom.asset, name)) if name else {}
    above = {a for parent in test.parents for a in (*lab.graph.ancestors(parent), parent)}
    causes = [finding for finding in case.found(above) if not finding.harmless]
    for finding in causes:
        cause = finding.cause
        by_column = Ref(cause.asset, cause.column or "") in origins
        by_kind = (test.kind, cause.kind) in (
            ("unique", "duplicate_rows"),
            ("relationships", "missing_keys"),
        )
        if by_column or by_kind:
            return finding
    if not test.sql:
        return None
    evidence = lab.world.show(
        failures_query(lab, test), lambda n: f"{test.name} fails on {n:,} rows"
    )
    if not fails(test, float(evidence.result[0][0] or 0)):
        return harmless(symptom, f"the test {test.name} failed in dbt's last run, and passes now")
    for origin in (o for o, flow in origins.items() if flow is Flow.COPY and lab.is_root(o.asset)):
        if found := _at_the_source(lab, test, origin, symptom, evidence):
            return found
    if test.kind == "unique" and (twice := taken_twice(case, symptom)):
        return twice
    if causes:
        return causes[0]
    ruled_out = ("Its sources show no change in volume, keys, nulls, scale or labels.",)
    cause = Cause(
        kind="unknown", asset=symptom.asset, column=name, evidence=(evidence,), ruled_out=ruled_out
    )
    return Finding(cause, f"The test {test.name} fails on {lab.label(symptom.asset)}")


def _at_the_source(
    lab: Lab, test: DataTest, origin: Ref, symptom: Symptom, evidence: Evidence
) -> Finding | None:
    """A generic test's own condition, asked of the source column that it was copied from."""
    table, c = table_of(lab, origin.asset), col(origin.column)
    bad: Node | None = None
    if test.kind == "unique":
        query = fill("select count($c) - count(distinct $c) from $t", c=c, t=ref(table.id))
        if table.key == (origin.column,) and lab.world.one(query)[0]:
            return replace(doubled(lab, table, table.key, ()), harmless=False)
    elif test.kind == "not_null":
        bad = fill("$c is null", c=c)
    elif test.kind == "accepted_values":
        values = [lit(str(value)) for value in test.arguments.get("values") or ()]
        bad = fill("$c not in ($values)", c=text(c), values=values or [exp.null()])
    if bad is None:
        return None
    count = lab.world.one(fill("select $n from $t", n=count_if(bad), t=ref(table.id)))[0]
    if not count:
        return None
    onset = first_of(lab, table, bad)
    if test.kind == "not_null":
        rates = symptom.but(days=onset.days, observed=0.01, expected=0)
        return surge(lab, table, origin.column, bad, rates, "is null")
    return Finding(
        Cause(
            kind="new_value",
            asset=table.id,
            column=origin.column,
            since=onset.since,
            first_bad_load=onset.first_load,
            evidence=(evidence, *onset.evidence),
        ),
        f"{lab.label(table.id, origin.column)} has a value in {count:,} rows that the test "
        f"{test.name} does not accept",
        onset.days,
    )
