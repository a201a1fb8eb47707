"""trueup receipts and audit verify."""

from typing import TYPE_CHECKING, Annotated

import typer

from trueup.cli.common import Cli, app, command, group

if TYPE_CHECKING:
    from trueup.domain.records import Receipt

audit = group("Check the audit log.")
app.add_typer(audit, name="audit")

_STYLES = {"passed": "green", "failed": "red", "inconclusive": "yellow"}
_MARKS = {True: ("pass", "green"), False: ("FAIL", "red"), None: ("none", "yellow")}


@command()
def receipts(
    cli: Cli,
    id: Annotated[
        str | None, typer.Argument(metavar="[ID]", help="A receipt, proposal or incident.")
    ] = None,
) -> None:
    """List the signed receipts, or show some in full."""
    from trueup.app.receipts import receipts

    found = receipts(cli.workspace, id)
    cli.emit({"receipts": [{**dict(r.receipt), "envelope": r.envelope} for r in found]})
    if not found:
        cli.say("No receipts yet. One is signed whenever a plan has run.")
    for receipt in (item.receipt for item in found):
        if id:
            show_receipt(cli, receipt)
            continue
        cli.say(
            (receipt.id, "bold"),
            f"  {receipt.issued_at:%Y-%m-%d %H:%M}  {receipt.incident}  {receipt.proposal}  ",
            (receipt.verdict, _STYLES[receipt.verdict]),
            f"  {receipt.title}",
        )


@command(under=audit)
def verify(cli: Cli) -> int:
    """Rehash the log, and check it and the receipts against their signatures."""
    from trueup.app.audit import verify

    report = verify(cli.workspace)
    cli.emit(report)
    counts = f"Entries: {report.entries:,}. Receipts: {report.receipts:,}."
    if not report.ok:
        cli.say(("The audit log does not verify. ", "bold red"), counts)
        for problem in report.problems:
            cli.say(f"  {problem}")
        cli.say("Compare the store and .trueup/ with a backup.")
        return 1
    cli.say(("The audit log verifies. ", "green"), counts)
    if report.unanchored:
        cli.say(f"No checkpoint on this machine covers the last {report.unanchored:,} entries yet.")
    return 0


def show_receipt(cli: Cli, receipt: "Receipt") -> None:
    def line(label: str, text: str) -> None:
        cli.say((f"{label:<10}", "bold"), text)

    cause = receipt.cause
    cli.say((f"{receipt.id}  {receipt.title}", "bold"))
    line("Incident", f"{receipt.incident}: {receipt.summary}")
    for symptom in receipt.trigger:
        figures = f"{_number(symptom.observed)}, expected {_number(symptom.expected)}"
        what = " ".join(filter(None, (symptom.metric, symptom.column)))
        line("Trigger", f"{symptom.asset} {what}: {symptom.detail or figures}")
    line("Cause", f"{cause.kind} in {cause.asset}" + (f" ({cause.column})" if cause.column else ""))
    for evidence in cause.evidence:
        line("Evidence", evidence.claim)
    line("Reaches", ", ".join(receipt.blast_radius) or "nothing downstream")
    for change in receipt.changes:
        line(
            "Change", change.proposal + (f", commit {change.commit[:12]}" if change.commit else "")
        )
        cli.diff(change.diff, indent="  ")
    line("Approver", f"{receipt.approver} at {receipt.grant.granted_at:%Y-%m-%d %H:%M} UTC")
    line("Plan", f"{receipt.proposal}, sha256 {receipt.plan_digest}")
    line("Target", receipt.target)
    for step in receipt.steps:
        line("Step", f"{step.summary}: {'interrupted' if step.state == 'started' else step.state}")
    show_outcome(cli, receipt)
    line("Signed", f"{receipt.issued_at:%Y-%m-%d %H:%M} UTC; the signature verifies")
    cli.say()


def show_outcome(cli: Cli, receipt: "Receipt", brief: bool = False) -> None:
    steady = [c for c in receipt.checks if brief and c.passed and c.before == c.after is not None]
    for check in (check for check in receipt.checks if check not in steady):
        measured = check.before is not None or check.after is not None
        figures = f": {_number(check.before)} before, {_number(check.after)} after" * measured
        cli.say("  ", _MARKS[check.passed], f"  {check.name}{figures} {check.detail}".rstrip())
    if steady:
        cli.say("  ", _MARKS[True], f"  {len(steady)} more checks hold as before")
    verdict = (receipt.verdict, _STYLES[receipt.verdict])
    cli.say(("Verdict   ", "bold"), verdict, f". {receipt.reason}")
    if way_back := ": ".join(filter(None, (receipt.undo.command, receipt.undo.description))):
        cli.say(("Undo      ", "bold"), way_back)


def _number(value: float | None) -> str:
    return "unknown" if value is None else f"{value:,.4f}".rstrip("0").rstrip(".")
