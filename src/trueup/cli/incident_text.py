"""Prints an incident or a proposal in the terminal."""

from datetime import datetime
from functools import partial
from itertools import groupby
from textwrap import indent
from typing import TYPE_CHECKING

from trueup.cli.common import Cli, Part

if TYPE_CHECKING:
    from trueup.approve.incidents import IncidentView, ProposalView
    from trueup.core.plans import Proposal

_PAD = " " * 11
_COMMANDS = {
    "scan": "trueup scan",
    "undo": "trueup undo {}",
    "reconsider": "trueup reconsider {}",
    "mark_done": "Then say so: trueup approve {}",
    "release": "Then say so: trueup undo {}",
}
_SEVERITY_STYLES = {"critical": "bold red", "high": "red", "medium": "yellow"}


def severity_tag(severity: str | None) -> Part:
    return (f"{severity}  ", _SEVERITY_STYLES.get(severity, "dim")) if severity else ""


def show_incident(cli: Cli, incident: "IncidentView", zone: str, with_sql: bool = False) -> None:
    from zoneinfo import ZoneInfo

    from trueup.approve.headlines import description
    from trueup.approve.next_step import may_be_meant
    from trueup.core.incidents import CLOSED
    from trueup.measure.wording import short

    section = partial(cli.section, width=9)

    def when(moment: datetime) -> str:
        return moment.astimezone(ZoneInfo(zone)).strftime("%a %d %b %Y %H:%M %Z")

    cause, closed = incident.cause, incident.status in CLOSED
    colour = "yellow" if cause.kind in ("real_change", "input_drift") else "red"
    cli.say()
    title = incident.standing + ":" if closed else incident.id
    cli.say((title, "bold" if closed else f"bold {colour}"), " ", (description(incident), "bold"))
    if closed:
        section("Closed", [incident.resolution or incident.state])
        section("Before", [incident.summary])
    if incident.severity:
        section("Severity", [f"{incident.severity}: {incident.severity_reason}"])
    where = ", ".join(filter(None, (cause.column, cause.slice)))
    section("Cause", [f"{cause.kind} in {cause.asset}" + (f" ({where})" if where else "")])
    if cause.since:
        load = f"; first bad load {when(cause.first_bad_load)}" if cause.first_bad_load else ""
        section("Since", [when(cause.since) + load])
    for index, evidence in enumerate(cause.evidence):
        section("" if index else "Evidence", [evidence.claim])
        if with_sql and evidence.sql:
            sql = evidence.sql if "--" in evidence.sql else " ".join(evidence.sql.split())
            cli.say(_PAD + "  ", (sql, "dim"))
    section(
        "Around",
        [
            f"{when(one.at)}  {one.text}" + f". {one.detail}" * (with_sql and bool(one.detail))
            for one in incident.happenings
        ],
    )
    for contract in incident.contracts:
        section("Contract", contract.lines())
    section("Unread", incident.missing_evidence)
    section("Not", cause.ruled_out)
    section(
        "Damage",
        [
            f"{short(asset)}: {', '.join(map(str, found))}"
            for asset, found in groupby(incident.damage, key=lambda damage: damage.asset)
        ],
    )
    models = [entry for entry in incident.affected if entry.kind in ("model", "snapshot")]
    owners = list(dict.fromkeys(owner for entry in models for owner in entry.owners))
    reach = [", ".join(short(m.asset) for m in models) + _owners(owners)] if models else []
    reach += [
        f"{short(entry.asset)}, {entry.kind_in_words}"
        + (f", due {entry.deadline}" if entry.deadline else "")
        + ", paused" * entry.paused
        + _owners(list(entry.owners))
        for entry in incident.affected
        if entry not in models
    ]
    section("Reaches", reach)
    if earlier := incident.repeats:
        resolved = f", resolved {when(earlier.resolved_at)}" if earlier.resolved_at else ""
        fixes = earlier.fixes or tuple(filter(None, [earlier.resolution]))
        section("Repeats", [earlier.incident + resolved, *fixes])
    section("Note", incident.notes)
    section("Withheld", [f"{one.title}. It needs {one.needs}." for one in incident.withheld])
    for proposal in incident.proposals:
        show_proposal(cli, proposal)
    if closed or not any(proposal.plan for proposal in incident.proposals):  # each says its own
        section("Next", _next(incident))
    if may_be_meant(incident) and not closed:
        section("If meant", [f"trueup accept {incident.id}"])
    cli.say()


def show_what_is_left(cli: Cli, closed: "IncidentView") -> None:
    if lines := _next(closed):
        cli.say(("Next: ", "bold"), " ".join(lines))


def _next(incident: "IncidentView") -> list[str]:
    from trueup.approve.next_step import NOTHING

    if (step := incident.next_step) is None or step.text == NOTHING:
        return []
    return [step.text, *filter(None, [_COMMANDS.get(step.action or "", "").format(step.subject)])]


def show_proposal(cli: Cli, proposal: "Proposal") -> None:
    from trueup.core.step_descriptions import describe
    from trueup.measure.wording import figure

    cli.say((f"  {proposal.id:<9}", "bold cyan"), (proposal.title, "bold" if proposal.plan else ""))
    if not (proposal.plan or proposal.diff):
        return
    if proposal.author:
        cli.say(_PAD, ("offered by: ", "yellow"), proposal.author)
    if proposal.diff:
        cli.diff(proposal.diff, indent=_PAD)
    else:
        cli.say(indent(proposal.detail, _PAD))
    checks = proposal.rehearsal.checks if proposal.rehearsal else ()
    steady = [c for c in checks if c.before is not None and c.before == c.after]
    proved: Part = ("rehearsed: ", "green")
    for check in (check for check in checks if check not in steady):
        figures = ""
        if check.before is not None and check.after is not None:
            figures = f": {figure(check.before)} now, {figure(check.after)} after"
        cli.say(_PAD, proved, check.name + figures)
    if steady:
        tests = sum(check.name.startswith("dbt test ") for check in steady)
        cli.say(
            _PAD, proved, f"{len(steady)} more checks hold as before, {tests} of them dbt tests"
        )
    for untried in proposal.rehearsal.untried if proposal.rehearsal else ():
        cli.say(_PAD, ("not tried: ", "yellow"), untried)
    if not proposal.plan:
        cli.say(_PAD, ("next: ", "bold"), proposal.detail)
        return
    if proposal.kind != "code_change":
        for info in describe(proposal.plan):
            cli.say(
                _PAD,
                ("step: ", "" if info.reversible else "yellow"),
                f"{info.summary}: {info.undo}",
            )
    if proposal.status == "pending":
        facts = [f"digest {proposal.plan.digest[:12]}"]
        facts += [f"approved by {approval.by}" for approval in proposal.approvals]
        if proposal.approvals or len(proposal.waiting_for) > 1:
            facts.append(f"waits for {', '.join(proposal.waiting_for)}")
        if proposal.expires_at:
            facts.append(f"expires {proposal.expires_at:%a %d %b %H:%M} UTC")
        cli.say(_PAD, ("; ".join(facts), "dim"))
        if proposal.asks_because:
            cli.say(_PAD, ("not run unasked: ", "yellow"), proposal.asks_because)
    if proposal.kind == "code_change" and proposal.plan.outside:
        step = f"trueup approve {proposal.id} --wait opens a pull request; "
        step = step if proposal.status == "pending" else "`trueup pulls` has its pull request; "
        cli.say(_PAD, ("next: ", "bold"), f"{step}merge and deploy it, then scan again")
    elif proposal.kind == "code_change":
        step = f"trueup approve {proposal.id} writes the files; " * (proposal.status == "pending")
        cli.say(_PAD, ("next: ", "bold"), f"{step}commit them, then scan again")
    elif proposal.status != "pending":
        how = "" if proposal.approvals else " by its domain's policy"
        step = f"approved{how}; see `trueup tasks`, or `trueup approve {proposal.id} --wait`"
        cli.say(_PAD, ("next: ", "bold"), step)
    else:
        cli.say(_PAD, ("next: ", "bold"), f"trueup approve {proposal.id} --wait")


def _owners(owners: list[str]) -> str:
    return f" ({', '.join(owners)})" if owners else ""


def show_request(cli: Cli, view: "ProposalView", in_full: bool = True) -> None:
    about = view.incident or "request"
    cli.say((view.id, "bold"), f"  {view.status}  {about}  {view.title}")
    if not in_full:
        return
    for text in filter(None, (view.author and f"Offered by {view.author}", view.detail)):
        cli.say(indent(text, "  "))
    if view.diff:
        cli.diff(view.diff, indent="  ")
    for step in view.steps:
        cli.say(("  step: ", "" if step.reversible else "yellow"), f"{step.summary}: {step.undo}")
        for operation in step.operations:
            cli.say("    ", operation)
    if view.digest:
        waits = f"; waits for {', '.join(view.waiting_for)}" * (view.status == "pending")
        cli.say((f"  digest {view.digest[:12]}{waits}", "dim"))
