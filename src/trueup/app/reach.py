"""Who and what a fault reaches."""

from trueup.app.workspace import Workspace
from trueup.domain.incidents import Affected
from trueup.lab.lab import Lab


def affected(
    workspace: Workspace, lab: Lab, asset_id: str, column: str | None, *, itself: bool = False
) -> list[Affected]:
    reached = [asset_id] * itself + lab.lineage.blast_radius(asset_id, column)
    found = []
    for asset in (lab.graph[id] for id in reached):
        deadline = asset.meta.get("deadline")
        found.append(
            Affected(
                asset=asset.id,
                kind=asset.materialized if asset.kind in ("exposure", "external") else asset.kind,
                owners=asset.owners,
                deadline=str(deadline) if deadline else None,
            )
        )
    return found
