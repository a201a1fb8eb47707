"""The chat's pages. A model's text is shown with no link, image or HTML of its own."""

import json
import re
from collections.abc import Mapping
from functools import cache, lru_cache
from importlib.util import find_spec
from typing import Any

from fastapi import APIRouter, Response
from markdown_it import MarkdownIt
from markupsafe import Markup

from trueup.approve.decisions import writes_files_here
from trueup.core.errors import NotFoundError
from trueup.core.markdown import visible
from trueup.features.assistant.settings import ASSISTANT
from trueup.features.assistant.skills import skill_text
from trueup.features.assistant.specialist.requests import objection
from trueup.features.metrics.questions import Answer
from trueup.receipts.issue import receipts
from trueup.web.feature_pages import Pages
from trueup.web.messages import Message
from trueup.web.rendering import Here
from trueup.web.results import cancelled, queued
from trueup.workspace.workers import workers
from trueup.workspace.workspace import Workspace

router = APIRouter()
_AN_IMAGE = {"Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'; sandbox"}
_TAGS = {
    "heading_open": "<p><b>",  # the page's own headings keep their order
    "heading_close": "</b></p>",
    "th_open": "<th>",  # without the alignment, which would be an inline style
    "td_open": "<td>",
}


@router.get("/p/{project}/chat")
def chats(visit: Here, cursor: int | None = None) -> Response:
    return visit.page(
        "chats", found=visit.ask("list_chats", cursor=cursor, limit=30), **_shared(visit)
    )


@router.get("/p/{project}/chat/skills")
def skills(visit: Here) -> Response:
    return visit.page("skills", skill_text=skill_text, **_shared(visit))


@router.get("/p/{project}/chat/{id}")
def chat(visit: Here, id: str) -> Response:
    workspace, found = visit.workspace, visit.ask("get_chat", id=id)
    ids = dict.fromkeys(entry.proposal for entry in found.entries if entry.proposal)
    with workspace.store.reading() as tx:
        tasks = {one: tx.tasks(subject=one, last=1) for one in ids}
    return visit.page(
        "chat",
        chat=found.chat,
        entries=found.entries,
        proposals={one: visit.ask("get_proposal", id=one) for one in ids},
        receipts={one: signed for one in ids for signed in receipts(workspace, one)},
        tasks=tasks,
        domains=workspace.config.domains,
        writes_files=writes_files_here(workspace),
        draws=bool(find_spec("merman")),
        prose=prose,
        as_answer=Answer.model_validate,
        as_json=lambda value: json.dumps(value, indent=1, ensure_ascii=False),
        **_shared(visit),
    )


@router.get("/p/{project}/chat/diagrams/{id}")
def diagram(visit: Here, id: str) -> Response:
    visit.workspace.require("read")
    with visit.workspace.store.reading() as tx:
        shown = tx.chat_entry(id).shown
    if not (isinstance(shown, dict) and "mermaid" in shown and find_spec("merman")):
        raise NotFoundError(f"{id[:40]} has no diagram, or the extra `assistant` is missing.")
    return Response(_drawn(str(shown["mermaid"])), media_type="image/svg+xml", headers=_AN_IMAGE)


def prose(text: str) -> Markup:
    return Markup(_markdown().render(visible(text)))


def _shared(visit: Here) -> dict[str, Any]:
    return {
        "model": ASSISTANT.of(visit.workspace.config).conversation,
        "skills": visit.ask("list_skills").skills,
        "has_worker": bool(workers(visit.workspace)),
    }


@cache
def _markdown() -> MarkdownIt:
    # A link or an image could carry what the model has read to whoever told it to.
    rules = ["heading", "list", "table", "fence", "blockquote", "emphasis", "backticks", "newline"]
    markdown = MarkdownIt("zero").enable([*rules, "escape"])
    for kind, tag in _TAGS.items():
        markdown.add_render_rule(kind, lambda *_, tag=tag: tag)
    return markdown


@lru_cache(maxsize=32)
def _drawn(source: str) -> str:
    from merman import Merman

    plain = f"---\nconfig:\n  htmlLabels: false\n  theme: neutral\n---\n{source}"
    svg: str = Merman().render_svg(plain, json.dumps({"svg": {"pipeline": "resvg-safe"}}))
    # At its own size. With none, a browser stretches it to the page's width.
    box = re.search(r'viewBox="\S+ \S+ ([\d.]+) ', svg)
    return svg.replace('width="100%"', f'width="{box[1]}"', 1) if box else svg


def _specialist(workspace: Workspace, page: Mapping[str, Any]) -> dict[str, Any]:
    model = ASSISTANT.of(workspace.config).repository
    return {"specialist": None if objection(workspace, page["incident"]) else model}


PAGES = Pages(
    router,
    set_up=lambda workspace: ASSISTANT.of(workspace.config).conversation,
    navigation={"chat": "Chat"},
    values={"incident": _specialist},
    results={
        "ask": lambda chat: Message("", page=f"chat/{chat.id}"),
        "ask_specialist": queued,
        "cancel_chat": cancelled,
        "delete_chat": lambda chat: Message(f"{chat.id} is deleted.", "quiet", page="chat"),
        "save_skill": lambda s: Message(f"{s.name} is saved. Tick it under a question to use it."),
        "edit_skill": lambda skill: Message(f"{skill.name} is saved."),
        "remove_skill": lambda skill: Message(f"{skill.name} is removed.", "quiet"),
    },
)
