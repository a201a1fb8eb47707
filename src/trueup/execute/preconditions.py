"""Checks that code, columns and rows are still as the plan was rehearsed with."""

from collections.abc import Iterable, Sequence

from trueup.core.errors import InputError, QueryError, StaleError
from trueup.core.interfaces import Warehouse
from trueup.core.plans import Plan, Precondition, ReplaceRows, SaveRows, columns_digest, rows_digest
from trueup.execute import files, statements
from trueup.execute.ports import Ports


def require_ready(plan: Plan, ports: Ports, undoing: bool = False) -> None:
    """Everything that can be known before the first step. Changes nothing."""
    for step in plan.steps:
        if isinstance(step, files.FileStep):
            files.require_unchanged(step, ports.folder)
    for outside in plan.outside:
        ports.handler(outside).look(undoing)
    if plan.needs_warehouse:
        require_unmoved(plan, (), ports)
        require_idle(plan, ports)  # first, or a table in mid-build would pass for a changed one
    require_unmoved(plan, plan.preconditions, ports)
    if not plan.needs_writer:
        return
    writes = [step for step in plan.steps if isinstance(step, SaveRows | ReplaceRows)]
    with ports.reader() as warehouse:
        dialect = warehouse.dialect
        forms = warehouse.rows(statements.text_forms(dialect))
        backups = [step.backup for step in writes if isinstance(step, SaveRows)]
        if backups and (taken := warehouse.catalog(backups)):
            raise StaleError(f"The table {next(iter(taken))}, meant for its backup, exists.")
    for step in writes:  # built now, so that bad SQL in a late step stops the plan whole
        if isinstance(step, SaveRows):
            statements.save(step, dialect)
        else:
            statements.replace(step, dialect)
    ports.writer().require_replaceable(list(dict.fromkeys(step.relation for step in writes)))
    with ports.writer().transaction() as run:
        if run(statements.text_forms(dialect)) != forms:
            raise InputError(
                "The write profile's sessions have another time zone or output format than the "
                "read profile's, so the plan would not run as rehearsed. Give both the same "
                "TimeZone, DateStyle, IntervalStyle, extra_float_digits and bytea_output."
            )


def require_idle(plan: Plan, ports: Ports) -> None:
    if not plan.needs_writer:
        return  # its orchestrator is asked whether a run is under way
    writes = [step for step in plan.steps if isinstance(step, SaveRows | ReplaceRows)]
    ports.writer().require_idle([step.relation for step in writes])


def require_unmoved(plan: Plan, preconditions: Sequence[Precondition], ports: Ports) -> None:
    code = [condition for condition in preconditions if condition.kind == "code"]
    data = [condition for condition in preconditions if condition.kind != "code"]
    _refuse(condition for condition in code if condition.expected != ports.fingerprint())
    if not plan.needs_warehouse and not data:
        return
    with ports.reader() as warehouse:
        if warehouse.identity != plan.target:
            raise StaleError(f"It was made for {plan.target}, but this is {warehouse.identity}.")
        _refuse(condition for condition in data if not holds(condition, warehouse))


def holds(condition: Precondition, warehouse: Warehouse) -> bool:
    if condition.sql is None:
        return False
    try:
        if condition.kind == "columns":
            return columns_digest(warehouse.describe(condition.sql)) == condition.expected
        return rows_digest(warehouse.rows(condition.sql)) == condition.expected
    except QueryError as error:
        raise StaleError(f"Cannot read {condition.subject} any more: {error}") from None


def _refuse(moved: Iterable[Precondition]) -> None:
    if subjects := [condition.subject for condition in moved]:
        raise StaleError(f"What it relies on has changed: {'; '.join(subjects)}.")
