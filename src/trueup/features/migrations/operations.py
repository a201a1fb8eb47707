"""Parity, schema changes and warehouse moves."""

from collections.abc import Sequence

from pydantic import Field

from trueup.approve.incidents import ProposalView
from trueup.core.base import Frozen, Progress, quiet
from trueup.features.migrations import moves
from trueup.features.migrations.change_sql import ColumnChange
from trueup.features.migrations.parity.compare import Terms
from trueup.features.migrations.schema_changes import ChangePlan, plan_change
from trueup.features.migrations.settings import MIGRATIONS
from trueup.features.migrations.targets import parity
from trueup.features.migrations.types import MAX_ROWS, TOLERANCE, Parity
from trueup.measure.sensitive import personal_labels, sounds_sensitive
from trueup.operations.declare import Arguments, AssetName, Name, operation
from trueup.scan.replay_series import zone_named
from trueup.workspace.workspace import Workspace


class TwoTables(Arguments):
    left: AssetName
    right: AssetName
    key: list[Name] = Field([], max_length=20, description="With none, whole rows are compared.")
    left_target: Name | None = Field(None, description="Of the dbt profile.")
    right_target: Name | None = None
    ignore: list[Name] = Field([], max_length=200)
    tolerance: float = Field(TOLERANCE, ge=0, lt=0.1, description="Relative, for floats.")


class Changes(Arguments):
    asset: AssetName
    changes: list[ColumnChange] = Field(min_length=1, max_length=50)
    key: list[Name] = Field([], max_length=20)


class OfMove(Arguments):
    name: Name


class OfTables(OfMove):
    assets: list[AssetName] = Field([], max_length=200, description="Default: all.")


class Moves(Frozen):
    migrations: tuple[moves.Move, ...]


@operation("POST /parity", tool=True, needs_warehouse=True, scope="propose")
def compare_tables(
    workspace: Workspace,
    given: TwoTables,
    columns: Sequence[str] = (),
    where: str | None = None,
    zone: str | None = None,
    max_rows: int = MAX_ROWS,
    with_examples: bool = False,
    progress: Progress = quiet,
) -> Parity:
    """Counts the rows and columns in which two tables differ, on one warehouse or two."""
    zone = zone_named(zone or workspace.settings.timezone).key
    terms = Terms(given.key, columns, given.ignore, given.tolerance, zone, max_rows)
    targets = given.left_target, given.right_target
    found = parity(workspace, (given.left, given.right), targets, terms, where, progress)
    personal = any(
        sounds_sensitive(name)
        or personal_labels([name.lower()], {str(one.key[at]) for one in found.examples})
        for at, name in enumerate(found.key if found.examples else ())
    )
    return found if with_examples and found.key and not personal else found.but(examples=())


@operation("POST /schema-changes", tool=True, needs_warehouse=True, scope="propose")
def plan_schema_change(workspace: Workspace, given: Changes) -> ChangePlan:
    """A change's readers, with forward and rollback SQL that were tried. Nothing is applied."""
    return plan_change(workspace, given.asset, given.changes, given.key)


@operation("GET /migrations", tool=True, needs=("migrations",))
def list_migrations(workspace: Workspace) -> Moves:
    """The moves to another warehouse, with each table's wave and its last parity."""
    return Moves(
        migrations=tuple(moves.move(workspace, n) for n in MIGRATIONS.of(workspace.settings))
    )


@operation(
    "POST /migrations/{name}/plan",
    tool=True,
    needs=("migrations",),
    needs_warehouse=True,
    scope="propose",
)
def plan_migration(workspace: Workspace, given: OfMove) -> moves.MovePlan:
    """A move's waves, each model's translated SQL, and what cannot be translated."""
    return moves.plan_move(workspace, given.name)


@operation(
    "POST /migrations/{name}/check",
    tool=True,
    needs=("migrations",),
    needs_warehouse=True,
    scope="propose",
)
def check_migration(
    workspace: Workspace, given: OfTables, progress: Progress = quiet
) -> moves.Move:
    """Measures the parity of a move's tables."""
    return moves.check_move(workspace, given.name, given.assets, progress)


@operation(
    "POST /migrations/{name}/finish", "proposes", tool=True, needs=("migrations",), audited=True
)
def finish_migration(workspace: Workspace, given: OfMove) -> ProposalView:
    """Asks the owners to sign a move off. Refused unless every table has fresh parity."""
    return ProposalView(**dict(moves.finish_move(workspace, given.name)))


get_migration = operation(None)(moves.move)
