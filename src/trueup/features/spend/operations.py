"""Operations on warehouse spend."""

from pydantic import Field

from trueup.core.base import Progress, quiet
from trueup.features.spend import report
from trueup.features.spend.savings import propose
from trueup.features.spend.types import Report, Savings
from trueup.operations.declare import Arguments, AssetName, operation
from trueup.workspace.workspace import Workspace


class OfModels(Arguments):
    models: tuple[AssetName, ...] = Field(
        (), max_length=propose.MOST_TRIED, description="Default: the dearest."
    )


@operation("GET /spend", tool=True, needs=("spend",))
def get_spend(workspace: Workspace) -> report.Stored:
    """Warehouse cost by day, model, domain and owner, as last read. Divide by `unit.per`."""
    return report.stored(workspace)


@operation("POST /spend/measure", "proposes", needs_warehouse=True)
def measure_spend(workspace: Workspace) -> Report:
    """Reads the query history now, and opens an incident for each jump in a model's cost."""
    return report.measure(workspace)


@operation("POST /spend/savings", "proposes", tool=True, needs=("spend",), needs_warehouse=True)
def propose_savings(workspace: Workspace, given: OfModels, progress: Progress = quiet) -> Savings:
    """Proposes rehearsed diffs that disable unread models, or make full rebuilds incremental.

    Nothing is written until an owner agrees.
    """
    return propose.propose_savings(workspace, given.models, progress)
