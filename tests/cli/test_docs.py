"""The manual's commands parse, and its links lead somewhere."""

import os
import re
from pathlib import Path

import pytest
from cli import reference
from typer.main import get_command

from trueup.cli import run
from trueup.cli.common import app

ROOT = Path(__file__).parents[2]
PAGES = sorted([ROOT / "README.md", *ROOT.glob("docs/**/*.md")])


def anchors(page):
    titles = re.findall(r"(?m)^#+ (.*)", page.read_text())
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


@pytest.fixture(scope="module")
def root():
    run(["--help"])
    return get_command(app)


def test_every_command_and_option_in_the_manual_exists(root):
    wrong = []
    for page in PAGES:
        text = page.read_text().replace("\\\n", " ")
        for line in re.findall(r"(?m)(?:^ *|`|\$\()trueup ([a-z][^`#|>)\n]*)", _code(text)):
            command, words = root, re.sub(r"[][]", "", line).split()
            while words and hasattr(command, "commands") and re.fullmatch("[a-z-]+", words[0]):
                command = command.commands.get(words.pop(0))
            known = {
                o for p in getattr(command, "params", ()) for o in (*p.opts, *p.secondary_opts)
            }
            flags = {word.partition("=")[0] for word in words if word.startswith("--")}
            if not command or flags - known - {"--help"}:
                wrong.append(f"{page.name}: trueup {line}")
    assert not wrong


def _code(text):
    blocks = re.findall(r"(?s)```(?:sh|yaml)\n(.*?)```", text)
    return "\n".join(blocks + re.findall(r"`[^`\n]+`", re.sub(r"(?s)```.*?```", "", text)))


def test_every_link_leads_somewhere_and_every_page_is_linked():
    broken, linked = [], set()
    for page in PAGES:
        for target in re.findall(r"\]\((?!https?:)([^)]+)\)", page.read_text()):
            name, _, anchor = target.partition("#")
            linked.add(file := (page.parent / name).resolve() if name else page)
            if not file.exists() or (anchor and anchor not in anchors(file)):
                broken.append(f"{page.name}: {target}")
    assert not broken
    assert not {*PAGES} - linked - {ROOT / "README.md"}


def test_the_reference_is_what_the_code_gives():
    file = ROOT / "docs" / "reference.md"
    if os.environ.get("UPDATE_SNAPSHOTS"):
        file.write_text(reference.page())
    assert file.read_text() == reference.page(), "Run `make snapshots`."


def test_help_opens_with_the_four_main_commands_and_places_every_other(root, capsys):
    run(["--help"])
    said = capsys.readouterr().out
    listed = re.findall(r"(?m)^  ([a-z]+)  ", said)
    assert listed[:4] == ["init", "scan", "why", "review"] and "More:" not in said
    assert sorted(listed) == sorted(root.commands)
