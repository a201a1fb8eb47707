"""The page of ML models and their inputs."""

from fastapi import APIRouter, Response

from trueup.features.ml_inputs.types import MlModels
from trueup.web.feature_pages import Pages
from trueup.web.messages import Message
from trueup.web.rendering import Here

router = APIRouter()


@router.get("/p/{project}/steward/models")
def models(visit: Here) -> Response:
    return visit.page("ml_models", found=visit.ask("get_ml_models"))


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
    results={"check_ml_models": _measured, "pin_training_window": _pinned},
    steward={"models": ("Model inputs", "ML models, and how far their inputs are from training.")},
)
