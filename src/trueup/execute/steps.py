"""Carrying out one step, and finding out what became of one that was interrupted."""

from typing import Literal

from trueup.domain.assets import Relation
from trueup.domain.plans import (
    DbtRun,
    Precondition,
    ReplaceRows,
    RestoreFiles,
    SaveRows,
    Step,
    WriteFiles,
    rows_digest,
)
from trueup.domain.ports import Warehouse
from trueup.execute import files, statements
from trueup.execute.ports import Ports
from trueup.sql.build import Node, render


def summary(step: Step) -> str:
    match step:
        case WriteFiles():
            return f"Write {', '.join(edit.path for edit in step.edits)}"
        case RestoreFiles():
            return f"Restore {', '.join(edit.path for edit in step.edits)}"
        case SaveRows():
            return f"Save {step.relation} ({step.scope}) to {step.backup}"
        case ReplaceRows():
            return f"Replace {step.relation} ({step.scope})"
        case DbtRun():
            return f"dbt run {'--full-refresh ' * step.full_refresh}-s {' '.join(step.selectors)}"


def perform(step: Step, ports: Ports) -> None:
    if isinstance(step, files.FileStep):
        files.write(step, ports.folder)
    elif isinstance(step, DbtRun):
        ports.runner().run(step.selectors, full_refresh=step.full_refresh)
    else:
        with ports.reader() as warehouse:
            dialect = warehouse.dialect
        if isinstance(step, SaveRows):
            ports.writer().transact(statements.save(step, dialect))
        else:
            ports.writer().transact(statements.replace(step, dialect))


def writes_to(step: Step, saved: SaveRows) -> bool:
    if isinstance(step, ReplaceRows):
        return step.relation == saved.relation
    return isinstance(step, DbtRun) and saved.asset in step.assets


def pin(relation: Relation, where: str | None, subject: str, warehouse: Warehouse) -> Precondition:
    """A precondition that holds for as long as nobody changes these rows."""
    sql = fingerprint_sql(relation, where, warehouse.dialect)
    expected = rows_digest(warehouse.rows(sql))
    return Precondition(kind="rows", subject=subject, sql=sql, expected=expected)


def fingerprint_sql(relation: Relation, where: str | None, dialect: str) -> str:
    rows = statements.scope(relation, where, dialect)
    return render(statements.fingerprint(rows, dialect), dialect)


def about_to_replace(step: Step, ports: Ports) -> str | None:
    if not isinstance(step, ReplaceRows):
        return None
    with ports.reader() as warehouse:
        return pin(step.relation, step.where, step.scope, warehouse).expected


def reconcile(step: Step, found: str | None, ports: Ports) -> Literal["done", "todo", "unknown"]:
    """What an interrupted step did. `found` is what `about_to_replace` gave before it."""
    if isinstance(step, files.FileStep):
        return "todo"  # writing skips the files that are already written
    if isinstance(step, DbtRun):
        return "unknown"  # it commits model by model and runs hooks, so a repeat could do harm
    if isinstance(step, SaveRows):
        with ports.reader() as warehouse:
            return "done" if warehouse.catalog([step.backup]) else "todo"
    if about_to_replace(step, ports) == found:
        return "todo"
    with ports.reader() as warehouse:
        dialect = warehouse.dialect
        held: Node = statements.scope(step.relation, step.where, dialect, step.columns)
        meant = statements.replacement(step, warehouse.describe(render(held, dialect)), dialect)
        [[differs]] = warehouse.rows(statements.differs(held, meant, dialect))
    return "unknown" if differs else "done"
