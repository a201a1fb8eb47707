"""A notification, and its way through the outbox."""

import json
import re
from collections.abc import Sequence
from datetime import datetime
from typing import Literal

from pydantic import JsonValue

from trueup.core.base import Frozen
from trueup.core.errors import TrueupError

# With these, eight sections stay within Teams' 28 KB, and each within Slack's 3,000 characters.
MAX_LINES = 6
MAX_LINE_BYTES = 400
_INVISIBLE = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def one_line(text: str) -> str:
    """Short, and without line breaks, control characters or direction overrides."""
    whole = " ".join(_INVISIBLE.sub(" ", text).split())
    line = whole[:MAX_LINE_BYTES]
    while len(json.dumps(line, ensure_ascii=False).encode()) > MAX_LINE_BYTES:
        line = line[:-1]
    return line if line == whole else f"{line}…"


class Section(Frozen):
    label: str
    lines: tuple[str, ...]


def sections(**labelled: Sequence[str]) -> tuple[Section, ...]:
    found = []
    for label, given in labelled.items():
        lines = list(dict.fromkeys(filter(None, map(one_line, given))))
        if len(lines) > MAX_LINES:
            lines[MAX_LINES - 1 :] = [f"and {len(lines) - MAX_LINES + 1} more"]
        if lines:
            found.append(Section(label=label, lines=tuple(lines)))
    return tuple(found)


class Message(Frozen):
    """Plain text throughout. Each connector keeps it from being read as markup."""

    headline: str  # what has changed
    summary: str
    sections: tuple[Section, ...] = ()
    action: str  # the link's label, or with no link the command to run
    link: str | None = None
    footer: str
    facts: dict[str, JsonValue] = {}  # for a program that reads it

    @property
    def body(self) -> str:
        """All but the headline."""
        parts = ["\n  ".join((section.label, *section.lines)) for section in self.sections]
        action = f"{self.action}: {self.link}" if self.link else self.action
        return "\n\n".join((self.summary, *parts, action, self.footer))

    @property
    def title(self) -> str:
        return f"{self.headline}: {self.summary}"


AlertAction = Literal["trigger", "acknowledge", "resolve"]


class Alert(Frozen):
    """What a pager is to do with the alert of that key."""

    action: AlertAction
    key: str


class Delivery(Frozen):
    """One message for one channel, and by e-mail for one person."""

    id: str = ""  # MSG-n, given by the store
    channel: str
    recipient: str | None = None
    subject: str  # an incident, `scans` or `test`
    status: Literal["waiting", "sent", "failed"] = "waiting"
    message: Message
    alert: Alert | None = None
    key: str  # random, since a mailbox drops a Message-ID that it has seen from an earlier store
    thread: str  # the key of the first message on this subject
    attempts: int = 0
    error: str | None = None  # of the last attempt
    created_at: datetime
    due_at: datetime
    finished_at: datetime | None = None


class ChannelState(Frozen):
    cursor: int | None = None  # the last event of the feed that it has considered
    paused_until: datetime | None = None  # as its service asked
    last_success: datetime | None = None
    last_error: str | None = None
    last_error_at: datetime | None = None


class SendError(TrueupError):
    """A message was not taken. The text holds no secret.

    `permanent`: another attempt would end the same way. `alone`: other messages may still get
    through. `wait`: the seconds for which the service wants to be left in peace.
    """

    def __init__(
        self, text: str, *, permanent: bool = False, alone: bool = False, wait: float = 0
    ) -> None:
        super().__init__(text)
        self.permanent, self.alone, self.wait = permanent, alone, wait
