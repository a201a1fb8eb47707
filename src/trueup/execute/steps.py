"""Carrying out one step."""

from collections.abc import Sequence

from trueup.domain.errors import QueryError
from trueup.domain.plans import DbtRun, Precondition, ReplaceRows, SaveRows, Step
from trueup.execute import fence, files, statements
from trueup.execute.ports import Ports


def starting_point(step: Step, ports: Ports) -> str | None:
    """What must be journalled with a step, to tell after an interruption what it did."""
    if isinstance(step, ReplaceRows):
        return fence.about_to_replace(step, ports)
    return ports.runner().place if isinstance(step, DbtRun) else None


def perform(
    step: Step,
    ports: Ports,
    key: str = "",
    guards: Sequence[Precondition] = (),
    left: fence.Pins | None = None,
) -> fence.Pins | None:
    """A dbt run needs `key`. A replacement takes the others, and gives `left` as it leaves it."""
    if isinstance(step, ReplaceRows):
        return fence.replace(step, ports, guards, left or {})
    if isinstance(step, SaveRows):
        _save(step, ports)
    elif isinstance(step, DbtRun):
        ports.runner().run(key, step.selectors, full_refresh=step.full_refresh, output=ports.output)
    else:
        files.write(step, ports.folder)
    return None


def writes_to(step: Step, saved: SaveRows) -> bool:
    if isinstance(step, ReplaceRows):
        return step.relation == saved.relation
    return isinstance(step, DbtRun) and saved.asset in step.assets


def is_saved(step: SaveRows, ports: Ports) -> bool:
    with ports.reader() as warehouse:
        return bool(warehouse.catalog([step.backup]))


def _save(step: SaveRows, ports: Ports) -> None:
    with ports.reader() as warehouse:
        dialect = warehouse.dialect
        [[reader]] = warehouse.rows(statements.current_role(dialect))
    try:
        with ports.writer().transaction() as run:
            # Even with IF NOT EXISTS, PostgreSQL asks for the right to create schemas.
            if not run(statements.find_schema(step.backup, dialect)):
                run(statements.create_schema(step.backup, dialect))
            run(statements.save(step, dialect))
            if run(statements.current_role(dialect)) != [(reader,)]:
                for grant in statements.let_read(step.backup, reader, dialect):
                    run(grant)
    except QueryError:
        # A worker that lost its lock may have got there first. Its copy is as good, since the
        # rows are compared with the copy before they are replaced.
        if not is_saved(step, ports):
            raise
