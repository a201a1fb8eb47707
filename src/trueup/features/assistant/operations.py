"""Chats and skills. None is a tool: an agent does not set the assistant to work."""

from typing import Annotated

from pydantic import Field

from trueup.core.base import Frozen
from trueup.core.chats import Chat, Skill
from trueup.core.tasks import Task
from trueup.features.assistant import chats, skills
from trueup.features.assistant.specialist import requests
from trueup.operations.declare import (
    Arguments,
    ById,
    Id,
    OfIncident,
    Page,
    Paged,
    newest_first,
    operation,
)
from trueup.tasks import manage
from trueup.workspace.workspace import Workspace

SkillName = Annotated[str, Field(min_length=1, max_length=64)]


class Question(Arguments):
    text: str = Field(min_length=1, max_length=chats.MAX_QUESTION)
    chat: Id | None = Field(None, description="To go on with. Default: a new one.")
    skills: list[SkillName] | None = Field(None, max_length=30)


class Chats(Page):
    chats: tuple[Chat, ...]


class FromEntry(ById):
    since: int = Field(0, ge=0, le=10**9, description="The number of the first entry wanted.")


class Skills(Frozen):
    skills: tuple[Skill, ...]


class NewSkill(Arguments):
    text: str = Field(description="Its SKILL.md.")
    files: dict[Annotated[str, Field(max_length=200)], str] = {}
    replace: bool = Field(False, description="Overwrite the project's skill of that name.")


class OfSkill(Arguments):
    name: SkillName


class SkillChanges(OfSkill):
    text: str = Field(description="Its new SKILL.md.")


@operation("POST /chats", "proposes")
def ask(workspace: Workspace, given: Question) -> Chat:
    """Queues a question. The feed then has a `chat` event for each entry that is added or grows."""
    return chats.ask(workspace, given.text, given.chat, given.skills)


@operation(None, "proposes")
def resume_chat(workspace: Workspace, given: ById) -> Chat:
    chats.resume_decided(workspace)
    return chats.transcript(workspace, given.id).chat


@operation("GET /chats")
def list_chats(workspace: Workspace, given: Paged) -> Chats:
    """The project's chats, newest first."""
    with workspace.store.reading() as tx:
        page, cursor = newest_first(
            tx.chats(last=given.limit + 1, before=given.cursor), given.limit
        )
        return Chats(chats=tuple(chats.current(tx, c) for c in page if c.title), next_cursor=cursor)


@operation("GET /chats/{id}")
def get_chat(workspace: Workspace, given: FromEntry) -> chats.Transcript:
    """A chat with its questions, replies, tool calls and decisions, as far as they have come."""
    return chats.transcript(workspace, given.id, given.since)


@operation("POST /chats/{id}/cancel", "proposes")
def cancel_chat(workspace: Workspace, given: ById) -> Task:
    """Ends the answer that is under way. What was said so far stays."""
    return manage.cancel(workspace, chats.transcript(workspace, given.id).chat.task or "")


@operation("POST /chats/{id}/delete", "proposes")
def delete_chat(workspace: Workspace, given: ById) -> Chat:
    """Deletes all that was said in it. For its author, or an admin."""
    return chats.delete(workspace, given.id)


@operation("GET /skills")
def list_skills(workspace: Workspace) -> Skills:
    """Those that ship, and the project's own."""
    return Skills(skills=tuple(skills.skills(workspace).values()))


@operation("POST /skills", "decides")
def save_skill(workspace: Workspace, given: NewSkill) -> Skill:
    """Adds a skill. Refused if another has its name, unless `replace` is set."""
    return skills.save_skill(workspace, given.text, given.files, given.replace)


@operation("POST /skills/{name}/edit", "decides")
def edit_skill(workspace: Workspace, given: SkillChanges) -> Skill:
    """Replaces a skill's SKILL.md, and keeps its further files."""
    return skills.edit_skill(workspace, given.name, given.text)


@operation("POST /skills/{name}/remove", "decides")
def remove_skill(workspace: Workspace, given: OfSkill) -> Skill:
    """Removes one of the project's own."""
    return skills.remove_skill(workspace, given.name)


@operation("POST /incidents/{incident}/specialist", "proposes", tool=True, needs=("assistant",))
def ask_specialist(workspace: Workspace, given: OfIncident) -> Task:
    """Queues a task in which the project's repository model tries to fix an incident.

    Its change is rehearsed and tested, and then waits for an owner like any other.
    """
    return requests.request_fix(workspace, given.incident)
