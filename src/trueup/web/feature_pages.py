"""What a feature adds to the server. Its `pages.py` has a `PAGES`."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from fastapi import APIRouter
from pydantic import BaseModel

from trueup.core.features import parts
from trueup.core.settings import Section
from trueup.web.messages import Message
from trueup.web.site import Site
from trueup.workspace.workspace import Workspace

Receiver = Callable[[Workspace, Mapping[str, str], bytes], BaseModel]


@dataclass(frozen=True)
class Pages:
    router: APIRouter = field(default_factory=APIRouter)
    api: Callable[[Site], APIRouter] | None = None  # routes that are neither pages nor operations
    set_up: Callable[[Workspace], object] = lambda _: False  # until true, its link is no tab
    # Each of these is keyed by the last part of an address.
    navigation: Mapping[str, str] = field(default_factory=dict)  # the link's text
    steward: Mapping[str, tuple[str, str]] = field(default_factory=dict)  # title, and its purpose
    webhooks: Mapping[str, tuple[Section[Any], Receiver]] = field(default_factory=dict)
    # By the name of an operation: what its answer means to whoever pressed its button.
    results: Mapping[str, Callable[[Any], Message]] = field(default_factory=dict)
    # By the name of a page that is not its own: more values, given the page's.
    values: Mapping[str, Callable[[Workspace, Mapping[str, Any]], dict[str, Any]]] = field(
        default_factory=dict
    )


@cache
def feature_pages() -> list[Pages]:
    return [module.PAGES for module in parts("pages")]
