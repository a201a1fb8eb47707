"""Reads and stores skills, in the SKILL.md convention: YAML front matter, then Markdown."""

import json
import re
from collections.abc import Iterable, Mapping
from functools import cache
from importlib.resources import files
from pathlib import Path

from ruamel.yaml import YAML

from trueup.core.chats import Skill
from trueup.core.errors import InputError, NotFoundError, suggest
from trueup.core.files import read_text
from trueup.core.yaml_files import NOT_YAML
from trueup.store.transaction import Transaction
from trueup.workspace.workspace import Workspace

MAX_TEXT = 20_000  # characters of one file, which a model is given whole
MAX_FILES = 20
_PARTS = re.compile(r"\s*---[ \t]*\n(.{0,4000}?)\n---[ \t]*(?:\n(.*))?", re.DOTALL)
_FORM = "Begin it with a line of ---, then `name:` and `description:`, and another line of ---."


def parse_skill(text: str, beside: Mapping[str, str] | None = None) -> Skill:
    beside = beside or {}
    if len(beside) > MAX_FILES:
        raise InputError(f"A skill may have {MAX_FILES} further files. Leave some out.")
    for file, content in (("SKILL.md", text), *beside.items()):
        if len(content) > MAX_TEXT:
            raise InputError(f"{file[:200]} has over {MAX_TEXT:,} characters. Shorten it.")
    if not (parts := _PARTS.fullmatch(text.removeprefix("\ufeff").replace("\r\n", "\n"))):
        raise InputError(f"SKILL.md has no front matter. {_FORM}")
    try:
        head = YAML(typ="base", pure=True).load(parts[1])
    except NOT_YAML:
        raise InputError("The front matter is not YAML. Quote a value that has a colon.") from None
    name, about = (
        head.get(key) if isinstance(head, dict) else None for key in ("name", "description")
    )
    if not (
        isinstance(name, str) and len(name) <= 64 and re.fullmatch(r"[a-z0-9]+(-[a-z0-9]+)*", name)
    ):
        raise InputError("A skill's `name` is up to 64 small letters, digits and hyphens.")
    if not (isinstance(about, str) and 0 < len(about.strip()) <= 1024):
        raise InputError("A skill needs a `description` of up to 1,024 characters: when to use it.")
    if not (body := (parts[2] or "").strip()):
        raise InputError("SKILL.md has no instructions. Write them below the front matter.")
    return Skill(name=name, description=" ".join(about.split()), body=body, files=dict(beside))


@cache
def shipped() -> dict[str, Skill]:
    folders = (files(__package__) / "shipped_skills").iterdir()
    found = (parse_skill((one / "SKILL.md").read_text(encoding="utf-8")) for one in folders)
    return {skill.name: skill for skill in sorted(found, key=lambda skill: skill.name)}


MAX_SKILLS = 100
_KIND = "skills"


def skills(workspace: Workspace) -> dict[str, Skill]:
    with workspace.store.reading() as tx:
        own = {name: Skill.model_validate(one) for name, one in sorted(tx.recall(_KIND).items())}
    return shipped() | own


def named(workspace: Workspace, names: Iterable[str]) -> list[Skill]:
    known, wanted = skills(workspace), list(dict.fromkeys(names))
    for name in (name for name in wanted if name not in known):
        hint = suggest(name, known) or " `trueup skills list` shows them."
        raise NotFoundError(f"There is no skill {name[:80]!r}.{hint}")
    return [known[name] for name in wanted]


def skill_text(skill: Skill) -> str:
    """Its SKILL.md, for editing."""
    about = json.dumps(skill.description, ensure_ascii=False)
    return f"---\nname: {skill.name}\ndescription: {about}\n---\n\n{skill.body}"


def save_skill(
    workspace: Workspace, text: str, files: Mapping[str, str], replace: bool = False
) -> Skill:
    """Other people's chats will follow it, so it takes an owner."""
    skill = parse_skill(text, files).but(author=workspace.actor)
    with workspace.store.transaction() as tx:
        return _keep(tx, skill, skill.name if replace else None)


def edit_skill(workspace: Workspace, name: str, text: str) -> Skill:
    """Its further files stay. Another name in the text renames it."""
    skill = parse_skill(text, _own(workspace, name).files).but(author=workspace.actor)
    with workspace.store.transaction() as tx:
        return _keep(tx, skill, name)


def _keep(tx: Transaction, skill: Skill, in_place_of: str | None) -> Skill:
    if skill.name in shipped():
        raise InputError(f"The skill {skill.name} ships with trueup. Give yours another name.")
    others = {name: Skill.model_validate(one) for name, one in tx.recall(_KIND).items()}
    if in_place_of and others.pop(in_place_of, None):
        tx.forget(_KIND, in_place_of)
    if (old := others.pop(skill.name, None)) and old.but(author=skill.author) != skill:
        raise InputError(
            f"{old.author} has saved a skill named {skill.name}. Give yours another name, edit "
            "that one, or import it with --replace."
        )
    if len(others) >= MAX_SKILLS:
        raise InputError(f"A project may have {MAX_SKILLS} skills. Remove one.")
    tx.remember(_KIND, skill.name, skill.model_dump(mode="json"))
    tx.audit(skill.author or "", "skill.saved", skill.name)
    return skill


def _own(workspace: Workspace, name: str) -> Skill:
    [skill] = named(workspace, [name])
    if not skill.author:
        raise InputError(f"The skill {name} ships with trueup. Leave it out of a chat instead.")
    return skill


def remove_skill(workspace: Workspace, name: str) -> Skill:
    skill = _own(workspace, name)
    with workspace.store.transaction() as tx:
        tx.forget(_KIND, name)
        tx.audit(workspace.actor, "skill.removed", name)
    return skill


def read_skill_files(path: Path) -> tuple[str, dict[str, str]]:
    """A SKILL.md, or its folder with the Markdown and text files in it. No script is taken."""
    if not path.is_dir():
        return _text(path), {}
    main, beside = _text(path / "SKILL.md"), {}
    for file in path.rglob("*"):
        name = file.relative_to(path).as_posix()
        is_own = file.is_file() and not file.is_symlink() and "/." not in f"/{name}"
        if is_own and file.suffix in (".md", ".txt") and name != "SKILL.md":
            beside[name] = _text(file)
        if len(beside) > MAX_FILES:
            break
    return main, beside


def _text(file: Path) -> str:
    return read_text(file, 4 * MAX_TEXT, f"Shorten it to {MAX_TEXT:,} characters.")
