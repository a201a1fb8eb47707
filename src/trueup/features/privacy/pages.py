"""The page of classified columns."""

from fastapi import APIRouter, Response

from trueup.features.privacy.marks import Offered
from trueup.features.privacy.types import Classified
from trueup.web.feature_pages import Pages
from trueup.web.messages import Message
from trueup.web.rendering import Here
from trueup.workspace.workers import workers

router = APIRouter()


@router.get("/p/{project}/steward/privacy")
def privacy(visit: Here) -> Response:
    found = visit.ask("get_classifications")
    return visit.page("privacy", found=found, has_worker=bool(workers(visit.workspace)))


def _classified(found: Classified) -> Message:
    new = sum(one.state == "new" for one in found.columns)
    counts = f"Columns with personal data: {len(found.columns)}, {new} of them new."
    text = " ".join((f"Tables sampled: {found.tables}.", counts, *found.notes))
    return Message(text, "wary" if new or found.notes or not found.tables else "good")


def _offered(offered: Offered) -> Message:
    if not offered.proposals:
        why = offered.notes or (
            "Those columns are left out, or are marked, proposed or rejected already.",
        )
        return Message(" ".join(("Nothing was proposed.", *why)), "wary")
    asked = (f"{one.id} waits for an owner's yes: {one.title}." for one in offered.proposals)
    return Message(" ".join((*asked, *offered.notes)), "wary" if offered.notes else "busy")


PAGES = Pages(
    router,
    results={"classify_columns": _classified, "propose_classifications": _offered},
    steward={"privacy": ("Privacy", "Which columns hold personal data, and whether dbt says so.")},
)
