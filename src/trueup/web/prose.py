"""Sets stored text on a page: its commands become buttons, and its long names can wrap."""

import re

from jinja2 import pass_context
from jinja2.runtime import Context
from markupsafe import Markup, escape

from trueup.core.markdown import visible

PAGES = {
    "INC": "incidents",
    "TSK": "tasks",
    "RCP": "receipts",
    "PRP": "proposals",
    "PUL": "pulls",
    "CHT": "chat",
}
# Anybody's words may end up in a stored text, so a command that decides only leads to the page
# that has its button and says its consequence.
_DECIDING = ("approve", "reject", "reconsider", "undo", "accept", "replay", "cancel")
_SHOWING = ("incidents", "proposals", "receipts", "receipt", "tasks", "pulls")
_PLACES = {
    "resume": ("Resume", "stop"),
    "incidents": ("Incidents", "incidents"),
    "proposals": ("Incidents", "incidents"),
    "receipts": ("Receipts", "receipts"),
    "tasks": ("Tasks", "tasks"),
    "pulls": ("Pull requests", "pulls"),
    "doctor": ("Connections", "connections"),
    "audit verify": ("Verify the audit log", "audit"),
    "backups list": ("Backups", "receipts"),
    "backups drop": ("Drop backups", "receipts"),
    "spend --savings": ("Spend", "steward/spend"),
    "models pin": ("Pin a training window", "steward/models"),
}
_QUOTED = re.compile(r"(\b[Rr]un )?`([^`\n]+)`")
_COMMAND = re.compile(r"trueup ([a-z -]+?)(?: ((?:" + "|".join(PAGES) + r")-\d+))?(?: --wait)?")
_UNTOUCHED = re.compile(r"(<(pre|svg|textarea|select)\b.*?</\2>|<[^>]*>)|[\w.]{20,}", re.DOTALL)


@pass_context
def with_buttons(context: Context, text: str, at: str | None = None) -> Markup:
    """`at` is the project's address, where that is not the page's. Other `quotes` become code."""
    who = context.get("who")
    base = (at or context.get("base")) if who else None

    def shown(quoted: re.Match[str]) -> str:
        command = _COMMAND.fullmatch(quoted[2])
        button = base and command and _button(base, command[1], command[2], "propose" in who.scopes)
        return button or f"{quoted[1] or ''}<code>{quoted[2]}</code>"

    return Markup(_QUOTED.sub(shown, str(escape(visible(text)))))


def _button(base: str, command: str, id: str | None, may_scan: bool) -> str | None:
    if command == "scan":
        scan = '<button class="inline" form="inline" formaction="{}/do/start_scan">Scan</button>'
        return str(Markup(scan).format(base)) if may_scan else "Scan"
    if id and command in _DECIDING:
        label, page = f"{command.capitalize()} {id}", f"{PAGES[id[:3]]}/{id}#{id}"
    elif id and command in _SHOWING:
        label, page = id, f"{PAGES[id[:3]]}/{id}#{id}"
    elif command in _PLACES:
        label, page = _PLACES[command]
    else:
        return None  # such as `trueup worker`, which only a shell can do
    return str(Markup('<a class="button inline" href="{}/{}">{}</a>').format(base, page, label))


def breakable(html: str) -> Markup:
    """Lets long names wrap after `.` and `_`, so that a browser need not cut them mid-word."""

    def marked(found: re.Match[str]) -> str:
        return found[1] or re.sub(r"(?<=[._])(?=[^\W_])", "<wbr>", found[0])

    return Markup(_UNTOUCHED.sub(marked, str(escape(html))))
