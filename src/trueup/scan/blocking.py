"""Which of a scan's findings should stop the job that ran it."""

from collections.abc import Sequence

from trueup.core.base import Frozen
from trueup.core.incidents import SEVERITIES, Incident, Severity
from trueup.graph.graph import Graph
from trueup.scan.daily_limit import EVERYTHING
from trueup.scan.scan import ScanReport
from trueup.workspace.workspace import Workspace


class Blocking(Frozen):
    incidents: tuple[str, ...]
    unreadable: tuple[str, ...]  # what was not checked is not known to be right

    @property
    def exit_status(self) -> int:
        return 1 if self.incidents else 3 if self.unreadable else 0


def blocking(
    workspace: Workspace, report: ScanReport, least: Severity, reaching: Sequence[str]
) -> Blocking:
    """With assets to be `reaching`, only what they read counts."""
    severe = (one for one in report.incidents if _rank(one) <= SEVERITIES.index(least))
    unreadable, guarded = [*report.unreadable], None
    if reaching:
        guarded = _with_inputs(workspace.graph, reaching)
        unreadable = [id for id in unreadable if id in guarded or id == EVERYTHING]
        unreadable += ["dbt's results"] * bool(report.unread_results)
    return Blocking(
        incidents=tuple(one.id for one in severe if guarded is None or guarded & one.touched),
        unreadable=tuple(unreadable),
    )


def _rank(incident: Incident) -> int:
    """Damage that could not be measured may be of any size."""
    if not incident.severity or (incident.severity != "low" and not incident.damage):
        return 0
    return SEVERITIES.index(incident.severity)


def _with_inputs(graph: Graph, names: Sequence[str]) -> set[str]:
    ids = [graph.resolve(name).id for name in names]
    return {one for id in ids for one in (id, *graph.ancestors(id))}
