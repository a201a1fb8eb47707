"""Where a workspace keeps its keys and checkpoints."""

from typing import TYPE_CHECKING

from trueup.domain.base import digest
from trueup.store.checkpoints import Checkpoints
from trueup.store.database import location
from trueup.store.keys import Keys

if TYPE_CHECKING:
    from trueup.app.workspace import Workspace


def keys_of(workspace: "Workspace") -> Keys:
    return Keys(workspace.state / "keys")


def checkpoints_of(workspace: "Workspace") -> Checkpoints:
    # Each store and project has a chain of its own.
    url = workspace.store_url
    chain = digest([workspace.project.name, location(url) if url else ""])
    return Checkpoints(workspace.state / f"checkpoints-{chain[:12]}.jsonl", workspace.keys)
