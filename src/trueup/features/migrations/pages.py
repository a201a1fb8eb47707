"""The page of warehouse moves."""

from fastapi import APIRouter, Response

from trueup.core.plans import Proposal
from trueup.features.migrations.moves import Move
from trueup.features.migrations.settings import MIGRATIONS
from trueup.web.feature_pages import Pages
from trueup.web.messages import Message
from trueup.web.rendering import Here
from trueup.workspace.published_catalog import has_catalog
from trueup.workspace.workers import workers

router = APIRouter()


@router.get("/p/{project}/steward/migrations")
def migrations(visit: Here) -> Response:
    workspace = visit.workspace
    if MIGRATIONS.of(workspace.config) and not has_catalog(workspace):
        return visit.page("unscanned", title="Migrations")
    moves = visit.ask("list_migrations").migrations
    return visit.page("migrations", moves=moves, has_worker=bool(workers(workspace)))


def _checked(move: Move) -> Message:
    equal = sum(table.state == "equal" for table in move.tables)
    text = f"Checked {move.name}. Tables that are equal: {equal} of {len(move.tables)}."
    return Message(text, "good" if move.ready else "wary")


def _asked(request: Proposal) -> Message:
    text = "The move is not signed off until its owners say yes to this request."
    return Message(text, "busy", page=f"proposals/{request.id}")


PAGES = Pages(
    router,
    set_up=lambda workspace: MIGRATIONS.of(workspace.config),
    results={"check_migration": _checked, "finish_migration": _asked},
    steward={
        "migrations": ("Migrations", "Moves to another warehouse: waves, parity and sign-off.")
    },
)
