"""Which pages are tabs, and which stand under More."""

from typing import NamedTuple

from trueup.core.errors import ConfigError
from trueup.web.feature_pages import Pages, feature_pages
from trueup.workspace.workspace import Workspace

_TABS = ("incidents", "catalog", "coverage", "receipts")
_MORE = ("tasks", "audit", "domains", "connections")


class Link(NamedTuple):
    page: str  # the last part of its address
    text: str
    is_tab: bool


def navigation(workspace: Workspace) -> list[Link]:
    """A feature's page is a tab only once the feature is set up."""
    features = [(pages, _is_set_up(pages, workspace)) for pages in feature_pages()]
    return [
        *(Link(name, name.title(), True) for name in _TABS),
        *(Link(*link, used) for pages, used in features for link in pages.navigation.items()),
        Link("steward", "Steward", any(used for pages, used in features if pages.steward)),
        *(Link(name, name.title(), False) for name in _MORE),
    ]


def _is_set_up(pages: Pages, workspace: Workspace) -> bool:
    try:
        return bool(pages.set_up(workspace))
    except ConfigError:  # the page that reports it, and the stop switch, must still work
        return False
