"""What a plan is given to run with."""

from trueup.app.bookkeeping import Progress, quiet
from trueup.app.workspace import Workspace
from trueup.connectors.warehouses import open_writer
from trueup.execute.ports import Ports


def ports_of(workspace: Workspace, output: Progress = quiet) -> Ports:
    return Ports(
        folder=workspace.folder,
        fingerprint=lambda: workspace.project.fingerprint(),
        reader=workspace.reader,
        writer=lambda: open_writer(workspace.project.profile),
        runner=lambda: workspace.project,
        output=output,
    )
