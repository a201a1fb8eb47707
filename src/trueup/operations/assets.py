"""Operations that read the catalog."""

from pydantic import Field

from trueup.catalog.coverage.report import coverage
from trueup.catalog.coverage.types import CoverageReport
from trueup.catalog.explain import Explanation, explain
from trueup.catalog.lookup import refresh
from trueup.catalog.quality import QualityReport, check_quality
from trueup.catalog.scores import Scores, scores
from trueup.catalog.search import Hit, search
from trueup.core.assets import AssetKind
from trueup.operations.declare import Arguments, AssetName, OfAsset, Page, Paged, operation
from trueup.operations.lineage import Bounded, bounded
from trueup.workspace.published_catalog import Stamp
from trueup.workspace.workspace import Workspace


class Query(Paged):
    query: str = Field("", max_length=200, description="Words that must all match.")
    kind: AssetKind | None = None
    limit: int = Field(25, ge=1, le=200)


class Hits(Page):
    assets: tuple[Hit, ...]
    total: int
    corrected: str | None = None  # what was searched for in place of a misspelt query


@operation("GET /assets", tool=True)
def search_catalog(workspace: Workspace, given: Query) -> Hits:
    """Finds assets by name, column, description, owner, tag, note or fact. Forgives a typo."""
    start = given.cursor or 0
    hits, total, corrected = search(workspace, given.query, given.kind, start, given.limit)
    end = start + given.limit
    cursor = end if end < total else None
    return Hits(assets=tuple(hits), total=total, corrected=corrected, next_cursor=cursor)


@operation("GET /assets/{asset}", tool=True)
def explain_table(workspace: Workspace, given: Bounded) -> Explanation:
    """An asset's definition, owners, columns, tests, monitors, scores, incidents and facts."""
    return bounded(explain(workspace, given.asset, workspace.as_of), given.limit)


@operation("GET /assets/{asset}/scores", tool=True)
def get_quality_score(workspace: Workspace, given: OfAsset) -> Scores:
    """A table's quality and trust out of 100, as of the last scan. Null if not measured."""
    return scores(workspace, given.asset).scores[0]


list_scores = operation(None)(scores)


class Covering(Arguments):
    asset: AssetName | None = Field(None, description="Only the final tables at or below it.")
    limit: int = Field(50, ge=1, le=500, description="Of columns, and of blind spots.")


@operation("GET /coverage", tool=True)
def get_coverage(workspace: Workspace, given: Covering) -> CoverageReport:
    """Which columns of final models the last scan watched, and the smallest change each shows.

    Each blind spot says why, and gives the YAML for trueup.yml that mends it, where any does.
    """
    return coverage(workspace, given.asset, given.limit)


@operation("POST /assets/{asset}/check", tool=True, needs_warehouse=True, scope="propose")
def run_quality_check(workspace: Workspace, given: OfAsset) -> QualityReport:
    """Runs a table's declared checks, dbt tests and monitors now, with read-only queries."""
    with workspace.lock():
        return check_quality(workspace, given.asset)


@operation("POST /catalog/refresh", needs_warehouse=True, scope="its own")
def refresh_catalog(workspace: Workspace) -> Stamp:
    """Reads the project's code and columns again, without scanning."""
    workspace.require("metrics" if "metrics" in workspace.who.scopes else "read")  # a first post
    with workspace.lock():
        return refresh(workspace)
