"""trueup ask, chats, skills and fix."""

import json
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from trueup.cli.common import WHOLE, Cli, command, group
from trueup.cli.incident_text import show_proposal, show_request
from trueup.cli.scan import AsOf, IncidentId, parse_time
from trueup.core.errors import InputError
from trueup.core.text import clean

if TYPE_CHECKING:
    from trueup.core.chats import Entry


skills_app = group("skills", "The instructions that a chat can be given.")


@command()
def ask(
    cli: Cli,
    question: Annotated[
        str | None, typer.Argument(help="Leave it out to go on after a decision.")
    ] = None,
    chat: Annotated[str | None, typer.Option(metavar="ID", help="Go on with this chat.")] = None,
    skill: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Attach it. Default: those that ship.")
    ] = None,
) -> int:
    """Ask the project's assistant. It needs a model."""
    from trueup.features.assistant.operations import ask, get_chat, resume_chat
    from trueup.operations.control import cancel
    from trueup.operations.incidents import get_proposal
    from trueup.store.records import number_of
    from trueup.tasks.attempt import run_or_wait

    earlier = cli.ask(get_chat, id=chat).entries if chat else ()
    if question is not None:
        going = cli.ask(ask, text=question, chat=chat or None, skills=skill)
    elif chat:
        going = cli.ask(resume_chat, id=chat)
    else:
        raise InputError('Give a question: trueup ask "Why is revenue low?"')
    since = number_of(earlier[-1].id) + 1 if earlier else 0
    assert going.task
    with _streaming(cli, going.id, since):
        try:
            task = run_or_wait(cli.workspace, going.task)
        except KeyboardInterrupt:
            cli.ask(cancel, id=going.task)
            raise
    found = cli.ask(get_chat, id=going.id, since=since)
    answer = "\n\n".join(e.text for e in found.entries if e.kind == "text" and not e.failed)
    for id in dict.fromkeys(found.chat.waits_for.values()):
        show_request(cli, cli.ask(get_proposal, id=id))
    cli.emit({"answer": answer, **dict(found), "task": task})
    more = "" if found.chat.status == "waiting" else ' "..."'
    cli.say((f"{going.id}. Go on with: trueup ask --chat {going.id}{more}", "dim"))
    return task.exit_status or 0


@command()
def chats(
    cli: Cli,
    id: Annotated[str | None, typer.Argument(metavar="[ID]", help="Show one, as CHT-1.")] = None,
    delete: Annotated[bool, typer.Option("--delete", help="Delete that one.")] = False,
) -> None:
    """List the chats, or show one."""
    from trueup.features.assistant.operations import delete_chat, get_chat, list_chats

    if delete:
        if not id:
            raise InputError("Name the chat to delete, as CHT-1.")
        cli.ask(delete_chat, id=id)
        cli.say("Deleted.")
    elif id:
        for entry in cli.ask(get_chat, id=id).entries:
            _show(cli, entry)
    elif not (found := cli.ask(list_chats, WHOLE).chats):
        cli.say('No chat yet. Start one: trueup ask "..."')
    else:
        for one in found:
            cli.say((one.id, "bold"), f" {one.title} ", (f"({one.author}, {one.status})", "dim"))


@command("list", under=skills_app)
def list_skills(cli: Cli) -> None:
    """Those that ship, and the project's own."""
    from trueup.features.assistant.operations import list_skills

    for one in cli.ask(list_skills).skills:
        cli.say((one.name, "bold"), (f" ({one.author or 'ships'}) ", "dim"), one.description)


@command("import", under=skills_app)
def import_skill(
    cli: Cli,
    path: Annotated[Path, typer.Argument(help="A SKILL.md, or its folder.")],
    replace: Annotated[bool, typer.Option("--replace", help="Overwrite one of its name.")] = False,
) -> None:
    """Add a skill."""
    from trueup.features.assistant.operations import save_skill
    from trueup.features.assistant.skills import read_skill_files

    text, files = read_skill_files(path)
    skill = cli.ask(save_skill, text=text, files=files, replace=replace)
    cli.say(f"Saved {', '.join(('SKILL.md', *sorted(skill.files)))}.")
    cli.say(f'Attach it with: trueup ask --skill {skill.name} "..."')


@command(under=skills_app)
def remove(cli: Cli, name: str) -> None:
    """Remove one of the project's own."""
    from trueup.features.assistant.operations import remove_skill

    cli.ask(remove_skill, name=name)
    cli.say("Removed.")


@contextmanager
def _streaming(cli: Cli, chat: str, since: int) -> Iterator[None]:
    """From the store, so that it reads the same whether a worker answers or this process."""
    from trueup.features.assistant.operations import get_chat
    from trueup.store.records import number_of

    ended = threading.Event()

    def follow() -> None:
        first, printed, last = since, 0, False
        while not last:
            last = ended.wait(0.1)
            for entry in cli.ask(get_chat, id=chat, since=first).entries:
                if entry.kind == "text":
                    end = "" if entry.open and not last else "\n"
                    print(clean(entry.text[printed:]), end=end, flush=True)
                    printed = len(entry.text)
                if entry.open and not last:
                    break
                if entry.kind not in ("text", "question"):
                    _show(cli, entry)
                first, printed = number_of(entry.id) + 1, 0

    thread = threading.Thread(target=follow if not cli.as_json else None)
    thread.start()
    try:
        yield
    finally:
        ended.set()
        thread.join()


def _show(cli: Cli, entry: "Entry") -> None:
    if entry.kind != "call":
        style = {"question": "bold", "decision": "green", "note": "yellow"}.get(entry.kind, "")
        cli.say(("> " * (entry.kind == "question") + entry.text, style))
        return
    cli.say((f"· {entry.text} {json.dumps(entry.arguments, ensure_ascii=False)[:200]}", "dim"))
    if entry.failed:
        cli.say((f"  failed: {entry.result}", "red"))
    if isinstance(entry.shown, dict) and "mermaid" in entry.shown:
        cli.say(str(entry.shown["mermaid"]))
    elif entry.shown:
        from trueup.features.metrics.commands import show_answer
        from trueup.features.metrics.questions import Answer

        show_answer(cli, Answer.model_validate(entry.shown))


@command()
def fix(cli: Cli, id: IncidentId, as_of: AsOf = None) -> int:
    """Ask the project's repository model for a fix. It is rehearsed and tested like any other."""
    from trueup.features.assistant.operations import ask_specialist
    from trueup.operations.control import pulls_of_tasks
    from trueup.operations.incidents import get_incident

    cli.workspace.as_of = parse_time(as_of, cli.workspace)
    task = cli.finish(cli.ask(ask_specialist, incident=id))
    incident = cli.ask(get_incident, id=task.subject)
    proposals = [one for one in incident.proposals if (one.author or "").startswith("model:")]
    pulls = cli.ask(pulls_of_tasks, ids=[task.id])
    cli.emit({"task": task, "proposals": proposals, "pulls": pulls})
    cli.say((task.id, "bold"), f" {task.subject}: {task.outcome}")
    for proposal in proposals:
        show_proposal(cli, proposal)
    return task.exit_status or 0
