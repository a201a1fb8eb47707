"""The page of warehouse spend."""

from fastapi import APIRouter, Response

from trueup.features.spend.ledger import ENGINES
from trueup.features.spend.settings import SPEND
from trueup.features.spend.types import Report, Savings
from trueup.measure.wording import listed
from trueup.web.feature_pages import Pages
from trueup.web.messages import Message
from trueup.web.rendering import Here
from trueup.workspace.published_catalog import stamp_of
from trueup.workspace.workers import workers

router = APIRouter()


@router.get("/p/{project}/steward/spend")
def spend(visit: Here) -> Response:
    workspace = visit.workspace
    dialect = workspace.published.dialect if stamp_of(workspace) else None
    return visit.page(
        "spend",
        found=visit.ask("get_spend"),
        configured=SPEND.of(workspace.config),
        unsupported=dialect not in ENGINES and dialect,
        has_worker=bool(workers(workspace)),
    )


def _measured(report: Report) -> Message:
    if report.incidents:
        return Message(f"Read. Open for a jump in cost: {listed(report.incidents, 5)}.", "wary")
    return Message(" ".join(("Read.", *report.notes)), "wary" if report.notes else "good")


def _drafted(found: Savings) -> Message:
    if ids := [saving.proposal for saving in found.savings if saving.proposal]:
        return Message(f"Waiting for an owner's yes: {listed(ids, 5)}.", "busy")
    why = "Each model below says why." if found.savings else "No model offers one."
    return Message(" ".join(("No saving was proposed.", why, *found.notes)), "wary")


PAGES = Pages(
    router,
    set_up=lambda workspace: SPEND.of(workspace.config),
    results={"measure_spend": _measured, "propose_savings": _drafted},
    steward={
        "spend": ("Spend", "Warehouse cost by model, domain and owner, its jumps, and savings.")
    },
)
