"""Operations that classify columns and propose marks."""

from pydantic import Field

from trueup.core.base import Progress, quiet
from trueup.features.privacy import marks, report
from trueup.features.privacy.types import Classified
from trueup.operations.declare import Arguments, Name, operation
from trueup.workspace.workspace import Workspace


class ToClassify(Arguments):
    select: tuple[Name, ...] = Field((), max_length=100, description="Assets or dbt selectors.")


class ToMark(ToClassify):
    columns: tuple[Name, ...] = Field((), max_length=100, description="Only those of these names.")
    without: tuple[Name, ...] = Field((), max_length=100, description="None of these names.")
    again: bool = Field(False, description="Also those that an owner has rejected.")


@operation("GET /privacy", tool=True)
def get_classifications(workspace: Workspace) -> Classified:
    """The columns last found to hold personal data, why, and whether each is marked in dbt."""
    return report.last_classified(workspace)


@operation("POST /privacy/runs", "proposes", tool=True, needs_warehouse=True)
def classify_columns(
    workspace: Workspace, given: ToClassify, progress: Progress = quiet
) -> Classified:
    """Looks for personal data by names, value patterns and lineage. Only counts are read."""
    return report.classify_columns(workspace, given.select, progress)


@operation("POST /privacy/proposals", "proposes", tool=True, needs_warehouse=True)
def propose_classifications(
    workspace: Workspace, given: ToMark, progress: Progress = quiet
) -> marks.Offered:
    """Proposes dbt YAML diffs that mark personal data. Nothing is written until an owner agrees."""
    return marks.propose_marks(
        workspace, given.select, given.columns, given.without, given.again, progress
    )
