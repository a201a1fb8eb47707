"""Operations on notes: the hops that dbt cannot see."""

import re
from collections.abc import Iterable
from typing import Annotated, Literal

from pydantic import Field

from trueup.catalog.lookup import known_graph
from trueup.core.base import Frozen, utc_now
from trueup.core.errors import InputError, NotFoundError, RefusedError, suggest
from trueup.core.notes_and_facts import Note
from trueup.graph.selectors import select
from trueup.operations.declare import Arguments, AssetName, Changes, Name, operation
from trueup.workspace.workspace import Workspace, refusals_audited

NoteKind = Literal["sync", "export", "application", "dashboard", "report", "other"]

_NAME = re.compile(r"[\w-]{1,50}\.[\w-][\w.-]{0,199}")
_TIME = re.compile(r"([01]?[0-9]|2[0-3]):[0-5][0-9]")


class Notes(Frozen):
    notes: tuple[Note, ...]


@operation("GET /notes")
def list_notes(workspace: Workspace) -> Notes:
    """The hops that people have noted."""
    with workspace.store.reading() as tx:
        return Notes(notes=tuple(tx.notes()))


class OfNote(Arguments):
    name: Annotated[Name, Field(description="PLATFORM.NAME, as in hightouch.collections.")]


class NewNote(OfNote):
    reads: list[AssetName] = Field(min_length=1, max_length=100)
    kind: NoteKind = "sync"
    owners: list[Name] = Field([], max_length=20)
    deadline: str | None = Field(None, max_length=5, description="A time of day, as in 07:00.")
    description: str = Field("", max_length=2000)


@operation("POST /notes", "proposes")
def add_note(workspace: Workspace, given: NewNote, replace: bool = False) -> Note:
    """Notes a hop that dbt cannot see, so that it joins the blast radius."""
    id, actor, deadline = _id(given.name), workspace.actor, given.deadline
    if deadline is not None and not _TIME.fullmatch(deadline):
        raise InputError(f"'{deadline}' is not a time of day. Write it as in 07:00.")
    graph = known_graph(workspace)
    parents = tuple(dict.fromkeys(graph.resolve(read).id for read in given.reads))
    if id in graph and (loop := {id, *graph.descendants(id)}.intersection(parents)):
        raise InputError(f"{id} cannot read {min(loop)}, which would make a loop. Leave it out.")
    note = Note(
        asset=id,
        kind=given.kind,
        reads=parents,
        owners=tuple(dict.fromkeys(filter(None, map(str.strip, given.owners)))),
        deadline=deadline and deadline.zfill(5),
        description=given.description,
        by=actor,
        at=utc_now(),
    )
    if replace:
        _require_say(workspace, id)
    with workspace.store.transaction() as tx:
        old = next((other for other in tx.notes() if other.asset == id), None)
        if old and not replace:
            raise InputError(
                f"{id} has a note already. Edit that one. In a command, --replace overwrites it."
            )
        note = tx.save_note(note.but(id=old.id) if old else note)
        action = "note.replaced" if old else "note.added"
        tx.audit(actor, action, id, note.model_dump(mode="json", exclude={"by", "at"}))
        return note


class NoteChanges(OfNote, Changes):
    reads: list[AssetName] | None = Field(None, min_length=1, max_length=100)
    kind: NoteKind | None = None
    owners: list[Name] | None = Field(None, max_length=20)
    deadline: str | None = Field(None, max_length=5, description="As in 07:00, or empty for none.")
    description: str | None = Field(None, max_length=2000)


@operation("POST /notes/{name}/edit", "proposes")
def edit_note(workspace: Workspace, given: NoteChanges) -> Note:
    """Changes the given parts of a note. For its author, its owners, and those of its domains."""
    old = _note(list_notes.handler(workspace).notes, _id(given.name))
    parts = old.model_dump(include=set(NewNote.model_fields)) | given.model_dump(exclude_none=True)
    parts["deadline"] = parts["deadline"] or None
    return add_note.handler(workspace, NewNote.model_construct(**parts), replace=True)


@operation("POST /notes/{name}/remove", "proposes")
def remove_note(workspace: Workspace, given: OfNote) -> Note:
    """Takes a hop out of lineage and the blast radius. For those who may edit its note."""
    id, actor = _id(given.name), workspace.actor
    _require_say(workspace, id)
    with workspace.store.transaction() as tx:
        notes = tx.notes()
        note = _note(notes, id)
        if readers := [other.asset for other in notes if id in other.reads]:
            raise InputError(f"{id} is read by {', '.join(readers)}. Remove or replace that first.")
        tx.remove_note(id)
        tx.audit(actor, "note.removed", id, note.model_dump(mode="json"))
        return note


def _note(notes: Iterable[Note], id: str) -> Note:
    known = {note.asset: note for note in notes}
    if id not in known:
        hint = suggest(id, known) or " `trueup note list` shows them."
        raise NotFoundError(f"There is no note on {id}.{hint}")
    return known[id]


def _id(name: str) -> str:
    bare = name.strip().removeprefix("external.")
    if not _NAME.fullmatch(bare):
        raise InputError(
            f"'{name}' is not a hop's name. Write PLATFORM.NAME in letters, digits, _ and -, "
            "as in hightouch.collections."
        )
    return f"external.{bare}"


def _require_say(workspace: Workspace, id: str) -> None:
    """Anyone may add a warning. Taking one away is for the people that it concerns."""
    note = next((note for note in list_notes.handler(workspace).notes if note.asset == id), None)
    if note is None:
        return
    actor, people = workspace.actor.casefold(), [note.by, *note.owners]
    if actor in map(str.casefold, people):
        return
    graph = known_graph(workspace)
    for domain in workspace.settings.domains.values():
        if "*" in domain.select or {id, *note.reads} & select(graph, domain.select):
            people += domain.owners
    with refusals_audited(workspace, "note", id):
        workspace.require("decide")
        if actor not in map(str.casefold, people):
            raise RefusedError(
                f"{workspace.actor} may not change the note on {id}. "
                f"Ask {' or '.join(dict.fromkeys(people))}."
            )
