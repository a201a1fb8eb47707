"""The page of ML models and their inputs."""

from fastapi import APIRouter, Response

from trueup.features.ml_inputs.reports import last_models
from trueup.features.ml_inputs.types import MlModels
from trueup.web.feature_pages import Pages
from trueup.web.messages import Message
from trueup.web.rendering import Here
from trueup.workspace.published_catalog import stamp_of
from trueup.workspace.workers import workers

router = APIRouter()


@router.get("/p/{project}/steward/models")
def models(visit: Here) -> Response:
    workspace = visit.workspace
    assets = workspace.graph.assets.values() if stamp_of(workspace) else ()
    return visit.page(
        "ml_models",
        found=visit.ask("get_ml_models"),
        example=next((asset.name for asset in assets if asset.kind == "model"), None),
        has_worker=bool(workers(workspace)),
    )


def _measured(found: MlModels) -> Message:
    states = [column.state for model in found.models for column in model.columns]
    if not (judged := len(states) - states.count("too_few_rows")):
        return Message("No input of an ML model could be measured.", "wary")
    drifted = states.count("drifted")
    text = f"Measured. Inputs that have drifted: {drifted} of {judged}."
    return Message(text, "wary" if drifted else "good")


def _pinned(found: MlModels) -> Message:
    now = _measured(found)
    return Message(f"Pinned. Open incidents take that in at the next scan. {now.text}", now.tone)


PAGES = Pages(
    router,
    set_up=lambda workspace: last_models(workspace).models,
    results={"check_ml_models": _measured, "pin_training_window": _pinned},
    steward={"models": ("Model inputs", "ML models, and how far their inputs are from training.")},
)
