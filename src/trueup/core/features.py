"""The registry of features. A new one is a folder in `trueup/features` and a line here.

The folder's `feature.py` has a `FEATURE`, whose hooks the loop calls. It may also hold
`settings.py`, `steps.py`, `operations.py`, `commands.py`, `pages.py`, `demo.py` and `templates/`,
which are found by those names.
"""

from collections.abc import Callable, Iterator
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:  # `trueup --help` loads this module, so it stays light
    from trueup.core.assets import Asset


class Entry(NamedTuple):
    """What tells that a project needs a feature. Until one of these does, it is not imported."""

    settings: tuple[str, ...] = ()  # its sections of trueup.yml
    records: tuple[str, ...] = ()  # the kinds of record that it leaves in the store
    assets: Callable[["Asset"], bool] | None = None  # those that it watches without settings
    steps: tuple[str, ...] = ()  # its kinds of plan step
    tasks: tuple[str, ...] = ()  # its kinds of task


FEATURES = {
    "assistant": Entry(("assistant",), ("chat minds",), tasks=("chat", "fix")),
    "pull_requests": Entry(("repository", "authority"), steps=("open_pull",)),
    "review": Entry(("review",), ("deliveries",), tasks=("review",)),
    "datahub": Entry(
        ("datahub",),
        ("confirmed assertions", "catalog events"),
        steps=("catalog_write",),
        tasks=("repair",),
    ),
    "contracts": Entry(("contracts",), ("contracts",), lambda asset: bool(asset.contract)),
    "privacy": Entry(("privacy",)),
    "table_access": Entry(
        ("data_access",),
        ("access leases", "ended access leases"),
        steps=("give_access", "take_access"),
    ),
    "migrations": Entry(("migrations",), steps=("sign_off",)),
    "spend": Entry(("spend",)),
    "ml_inputs": Entry(("ml_models",), ("model inputs",), lambda asset: asset.materialized == "ml"),
    "metrics": Entry(),
    "notifications": Entry(("notify",)),
    "drill": Entry(),
}


def part(feature: str, name: str) -> ModuleType:
    return import_module(f"trueup.features.{feature}.{name}")


def parts(name: str) -> Iterator[ModuleType]:
    """The module of this name in each feature that has one."""
    return (part(one, name) for one in FEATURES if find_spec(f"trueup.features.{one}.{name}"))


def owner_of(kind: str) -> str:
    """The feature that has this kind of plan step or task."""
    for name, entry in FEATURES.items():
        if kind in (*entry.steps, *entry.tasks):
            return name
    raise ValueError(f"no feature has a step or a task of the kind {kind!r}")
