"""trueup approve, reject, undo, stop, resume and worker."""

import time
from typing import TYPE_CHECKING, Annotated

import typer

from trueup.cli.common import Cli, command
from trueup.cli.receipts import show_outcome
from trueup.domain.errors import TrueupError

if TYPE_CHECKING:
    from trueup.app.bookkeeping import Decision

ProposalId = Annotated[str, typer.Argument(metavar="ID", help="A proposal, such as PRP-1.")]
Reason = Annotated[str, typer.Option(metavar="TEXT", help="Kept in the audit log.")]


@command()
def approve(
    cli: Cli,
    id: ProposalId,
    wait: Annotated[
        bool, typer.Option("--wait", help="Run it now, and exit 0 only if its checks pass.")
    ] = False,
) -> int:
    """Approve a proposal's plan."""
    from trueup.app.decisions import approve

    return _report(cli, approve(cli.workspace, id, wait, cli.progress))


@command()
def reject(cli: Cli, id: ProposalId, reason: Reason = "") -> None:
    """Turn a proposal down."""
    from trueup.app.decisions import reject

    _report(cli, reject(cli.workspace, id, reason))


@command()
def undo(
    cli: Cli,
    id: ProposalId,
    wait: Annotated[bool, typer.Option("--wait", help="An undo always runs at once.")] = False,
) -> int:
    """Restore what a proposal replaced."""
    from trueup.app.decisions import undo

    return _report(cli, undo(cli.workspace, id, cli.progress))


@command()
def stop(cli: Cli, reason: Reason = "") -> None:
    """Halt every plan until `resume`."""
    from trueup.app.decisions import stop

    halt = stop(cli.workspace, reason)
    cli.emit({"halted": True, "halt": halt})
    cli.say("Stopped. No plan starts or takes another step until `trueup resume`.")


@command()
def resume(cli: Cli) -> None:
    """Lift the halt."""
    from trueup.app.decisions import resume

    lifted = resume(cli.workspace)
    cli.emit({"halted": False, "lifted": lifted})
    cli.say("Resumed. Approved plans may run again." if lifted else "trueup was not stopped.")


@command()
def worker(
    cli: Cli,
    once: Annotated[bool, typer.Option("--once", help="Run what is approved, then exit.")] = False,
    interval: Annotated[
        float, typer.Option(min=0.1, max=3600, metavar="SECONDS", help="Between looks.")
    ] = 5,
) -> int:
    """Run approved plans."""
    status = _work(cli)
    while not once:
        time.sleep(interval)
        try:
            _work(cli)
        except TrueupError as error:  # the store or trueup.yml may be back by the next look
            cli.progress(str(error))
    return status


def _work(cli: Cli) -> int:
    from trueup.app.execution import execute, runnable
    from trueup.app.workspace import Workspace

    status, runs, errors = 0, [], []
    # Opened afresh each time, to see the owners and the code as they are now.
    with Workspace(cli.folder, cli.profiles_dir, cli.target) as workspace:
        _ = workspace.config
        for proposal in runnable(workspace):
            try:
                runs.append(execute(workspace, proposal.id, cli.progress))
                status = max(status, _report(cli, runs[-1]))
            except TrueupError as error:
                cli.progress(str(error))
                errors.append({"proposal": proposal.id, "error": str(error)})
                status = max(status, error.exit_status)
    cli.emit({"runs": runs, "errors": errors})
    return status


def _report(cli: Cli, decision: "Decision") -> int:
    proposal, incident, receipt = decision.proposal, decision.incident, decision.receipt
    cli.emit({"verdict": receipt.verdict if receipt else None, **dict(decision)})
    cli.say((proposal.id, "bold"), f" is {proposal.status}: {proposal.title}")
    if receipt:
        show_outcome(cli, receipt, brief=True)
        cli.say(f"Receipt: trueup receipts {receipt.id}")
    cli.say(f"{incident.id} is {incident.status.replace('_', ' ')}.")
    if receipt and receipt.verdict != "passed":
        cli.say("Next: `trueup scan` looks at it again.")
        return 1
    if proposal.status == "approved" and receipt:
        cli.say("Next: review and commit the files, then `trueup scan` offers the rerun.")
    elif proposal.status == "approved":
        cli.say(f"Next: `trueup approve {proposal.id} --wait` or `trueup worker` runs it.")
    return 0
