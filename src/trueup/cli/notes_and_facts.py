"""trueup note and trueup facts."""

from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from trueup.cli.common import Cli, bare, command, group
from trueup.cli.scan import Reason

if TYPE_CHECKING:
    from trueup.core.notes_and_facts import Fact, Note

note = group("note", "Record hops that dbt cannot see: a sync, a dashboard, an export.")
facts = group("facts", "List what resolved incidents taught, and promote or reject it.")

Hop = Annotated[str, typer.Argument(metavar="PLATFORM.NAME", help="Such as hightouch.collections.")]
FactId = Annotated[str, typer.Argument(metavar="ID", help="A fact, such as FCT-1.")]


@command(under=note)
def add(
    cli: Cli,
    name: Hop,
    reads: Annotated[list[str], typer.Option(metavar="ASSET", help="Its input. Repeatable.")],
    kind: Annotated[
        str, typer.Option(help="sync, export, application, dashboard, report or other.")
    ] = "sync",
    owner: Annotated[list[str] | None, typer.Option(metavar="WHO", help="Repeatable.")] = None,
    deadline: Annotated[
        str | None, typer.Option(metavar="HH:MM", help="When it uses the data each day.")
    ] = None,
    description: Annotated[str, typer.Option(metavar="TEXT", help="What it does.")] = "",
    replace: Annotated[bool, typer.Option("--replace", help="Overwrite its note.")] = False,
) -> None:
    """Put a hop into lineage and the blast radius."""
    from trueup.operations.notes import add_note

    about: dict[str, Any] = {"kind": kind, "deadline": deadline, "description": description}
    added = cli.ask(add_note, name=name, reads=reads, owners=owner, replace=replace, **about)
    cli.emit({"notes": [added]})
    show_note(cli, added)


@command(under=note)
def edit(
    cli: Cli,
    name: Hop,
    reads: Annotated[list[str] | None, typer.Option(metavar="ASSET", help="Repeatable.")] = None,
    kind: Annotated[str | None, typer.Option(help="As for `note add`.")] = None,
    owner: Annotated[list[str] | None, typer.Option(metavar="WHO", help="Repeatable.")] = None,
    deadline: Annotated[str | None, typer.Option(metavar="HH:MM", help="Or '' for none.")] = None,
    description: Annotated[str | None, typer.Option(metavar="TEXT", help="What it does.")] = None,
) -> None:
    """Change the given parts of a note, and keep the others."""
    from trueup.operations.notes import edit_note

    owners = None if owner is None else list(filter(None, owner))
    about: dict[str, Any] = {"kind": kind, "deadline": deadline, "description": description}
    edited = cli.ask(edit_note, name=name, reads=reads, owners=owners, **about)
    cli.emit({"notes": [edited]})
    show_note(cli, edited)


@command("list", under=note)
def list_notes(cli: Cli) -> None:
    """List the noted hops."""
    from trueup.operations.notes import list_notes

    found = cli.ask(list_notes).notes
    cli.emit({"notes": found})
    for one in found:
        show_note(cli, one)
    if not found:
        cli.say("No notes. Add one with `trueup note add`.")


@command(under=note)
def remove(cli: Cli, name: Hop) -> None:
    """Take a hop out again."""
    from trueup.operations.notes import remove_note

    removed = cli.ask(remove_note, name=name)
    cli.emit({"notes": [removed]})
    cli.say("Removed ", (removed.asset, "bold"), ".")


@bare(facts)
def _list_facts(
    cli: Cli,
    asset: Annotated[str | None, typer.Option(metavar="NAME", help="Only this asset's.")] = None,
    rejected: Annotated[bool, typer.Option("--all", help="List rejected ones too.")] = False,
) -> None:
    from trueup.operations.facts import find_facts

    found = cli.ask(find_facts, asset=asset, rejected=rejected).facts
    for fact in found:
        show_fact(cli, fact)
    if any(fact.status == "proposed" for fact in found):
        cli.say("An owner decides with `trueup facts promote ID` or `trueup facts reject ID`.")
    if not found:
        cli.say("No facts. A resolved incident proposes them.")


@command(under=facts)
def promote(cli: Cli, id: FactId, reason: Reason = "") -> None:
    """Vouch for a fact, so that `explain` shows it."""
    _decide(cli, id, "promoted", reason)


@command(under=facts)
def reject(cli: Cli, id: FactId, reason: Reason = "") -> None:
    """Turn a fact down, or withdraw one."""
    _decide(cli, id, "rejected", reason)


def _decide(cli: Cli, id: str, status: Literal["promoted", "rejected"], reason: str) -> None:
    from trueup.operations.facts import decide_fact

    fact = cli.ask(decide_fact, id=id, status=status, reason=reason)
    cli.emit({"facts": [fact]})
    show_fact(cli, fact)


def show_note(cli: Cli, note: "Note", indent: str = "") -> None:
    about = [note.kind, note.deadline and f"due {note.deadline}", *note.owners]
    cli.say(indent, (note.asset, "bold"), f" ({', '.join(filter(None, about))})")
    if note.description:
        cli.say(indent, "  ", note.description)
    noted = f"; noted by {note.by}, {note.at:%Y-%m-%d}"
    cli.say(indent, f"  reads {', '.join(note.reads)}", (noted, "dim"))


def show_fact(cli: Cli, fact: "Fact", indent: str = "") -> None:
    by = f" by {fact.decided_by}" if fact.decided_by else ""
    at = fact.decided_at or fact.proposed_at
    source = fact.incident or fact.proposed_by
    origin = f"  ({fact.asset}; from {source}; {fact.status}{by}, {at:%Y-%m-%d})"
    cli.say(indent, (fact.id, "bold"), f"  {fact.text}", (origin, "dim"))
