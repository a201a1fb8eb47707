"""What each operation's answer means, in the words that follow its button.

A feature words its own operations in its `PAGES`.
"""

from collections.abc import Callable, Sequence
from typing import Any
from urllib.parse import quote

from trueup.approve.incidents import IncidentView
from trueup.approve.status import Decision
from trueup.core.access import Token
from trueup.core.notes_and_facts import Fact, Note
from trueup.core.tasks import UNFINISHED, Notice, Task
from trueup.measure.wording import listed
from trueup.operations.control import Connections, Halted, Resumed
from trueup.operations.incidents import Closed
from trueup.web.messages import Message

_NEXT_SCAN = "Open incidents take that in at the next scan."


def queued(task: Task) -> Message:
    """Its own page says how it goes."""
    return Message("", page=f"tasks/{task.id}")


def cancelled(task: Task) -> Message:
    if task.status in UNFINISHED:
        return Message(f"{task.id} will stop after the step in progress.", "busy")
    if task.status == "cancelled":
        return Message(f"{task.id} is cancelled.", "quiet")
    return Message(f"{task.id} had {task.status} before it could be cancelled.", "wary")


def _approved(decision: Decision) -> Message:
    proposal, incident = decision.proposal, decision.incident
    if proposal.plan:
        return _under_way(decision, proposal.id)
    done = f"Marked as done: {proposal.title.rstrip('.')}."
    if incident and incident.status == "awaiting_approval":
        return Message(f"{done} That approves nothing: the fix still waits for a yes.", "wary")
    return Message(done)


def _under_way(decision: Decision, what: str) -> Message:
    if task := decision.task:
        return Message(f"{what} is approved, and handed to the workers as {task.id}.", "busy")
    others = listed(decision.proposal.waiting_for, 5)
    return Message(f"Your yes is recorded. {what} still waits for the owners of {others}.", "wary")


def _rejected(decision: Decision) -> Message:
    id = decision.proposal.id
    if receipt := decision.receipt:
        return Message(f"{id} is cancelled part-way. {receipt.id} says which steps ran.", "wary")
    if decision.proposal.status == "running":
        return Message(f"{id} will stop after the step in progress.", "busy")
    if decision.was_approved:
        return Message(f"{id} is cancelled. None of its steps ran.", "quiet")
    return Message(f"{id} is rejected.", "quiet")


def _offered_again(decision: Decision) -> Message:
    id = decision.proposal.id
    page = None if decision.incident else f"proposals/{id}"
    return Message(f"Offered again as {id}, which waits for a yes.", "busy", page)


def _accepted(closed: Closed) -> Message:
    incident, *opened = closed.incidents
    more = "".join(f" {one.id} is open for the checks that this outdates." for one in opened)
    return Message(f"{incident.id} is accepted as the new normal.{more}")


def _reopened(incident: IncidentView) -> Message:
    return Message(f"{incident.id} is open again. The next scan proposes what to do.", "quiet")


def _acknowledged(notice: Notice) -> Message:
    return Message("Marked as reviewed." if notice.kind == "review" else "Acknowledged.")


def _stopped(_: Sequence[Halted]) -> Message:
    """Every page says so, for as long as it holds."""
    return Message("")


def _resumed(answers: Sequence[Resumed]) -> Message:
    if any(answer.lifted for answer in answers):
        return Message("Resumed. Approved plans may run again.")
    return Message("Nothing was stopped, so there was nothing to resume.", "quiet")


def _checked(found: Connections) -> Message:
    if failing := [one.name for one in found.connections if one.status == "failing"]:
        return Message(f"Checked. Failing: {listed(failing, 5)}.", "bad")
    if warned := [one.name for one in found.connections if one.status == "warning"]:
        return Message(f"Checked. With a warning: {listed(warned, 5)}.", "wary")
    return Message("Checked. No connection is failing.")


def _fact_proposed(fact: Fact) -> Message:
    if fact.status == "proposed":
        return Message(f"{fact.id} is proposed. It counts once an owner promotes it.", "busy")
    why = f" Their reason: {fact.reason}" * bool(fact.reason)
    said = f"{fact.decided_by} has {fact.status} the same fact, {fact.id}."
    return Message(f"Nothing was proposed. {said}{why}", "wary")


def _fact_decided(fact: Fact) -> Message:
    return Message(f"{fact.id} is {fact.status}.", "good" if fact.status == "promoted" else "quiet")


def _noted(note: Note) -> Message:
    return Message(f"The note on {note.name} is saved. {_NEXT_SCAN}")


def _note_removed(note: Note) -> Message:
    """The page of the hop itself is gone with it."""
    text = f"The note on {note.name} is removed. {_NEXT_SCAN}"
    return Message(text, "quiet", page=f"catalog/{quote(note.reads[0], safe='')}")


def _revoked(token: Token) -> Message:
    return Message(f"The token {token.name} ({token.id}) is revoked.")


RESULTS: dict[str, Callable[[Any], Message]] = {
    "approve": _approved,
    "reject": _rejected,
    "undo": lambda d: _under_way(d, f"The undo of {d.proposal.undoes}"),
    "reconsider": _offered_again,
    "release": lambda d: Message(f"Noted that the hold {d.proposal.id} is released."),
    "accept": _accepted,
    "dismiss": lambda c: Message(f"{c.incidents[0].id} is dismissed, with no repair.", "quiet"),
    "reopen": _reopened,
    "ack": _acknowledged,
    "stop": _stopped,
    "resume": _resumed,
    "start_scan": queued,
    "replay": queued,
    "drop_backups": queued,
    "cancel": cancelled,
    "recheck_connections": _checked,
    "propose_fact": _fact_proposed,
    "decide_fact": _fact_decided,
    "add_note": _noted,
    "edit_note": _noted,
    "remove_note": _note_removed,
    "revoke_token": _revoked,
}
