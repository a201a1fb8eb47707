"""How the pages word times, numbers and states."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Self
from zoneinfo import ZoneInfo

from trueup.core.base import utc_now
from trueup.core.errors import ConfigError
from trueup.core.incidents import DRIFTS, Symptom
from trueup.core.tasks import Task
from trueup.measure.wording import figure
from trueup.measure.wording import short as short
from trueup.workspace.workspace import Workspace

_TONES = {
    "good": "resolved done passed pass succeeded ok promoted verified watching sent live watched",
    "bad": "open failed fail failing error invalid escalation critical high blind",
    "wary": "awaiting_approval awaiting_merge pending blocked inconclusive warning untrusted "
    "medium partly",
    "busy": "repairing running queued approved review proposed",
}
_TONE = {state: tone for tone, states in _TONES.items() for state in states.split()}


@dataclass(frozen=True)
class Clock:
    zone: ZoneInfo

    @classmethod
    def of(cls, workspace: Workspace) -> Self:
        try:
            return cls(ZoneInfo(workspace.config.timezone))
        except ConfigError:  # the page that reports it, and the stop switch, must still work
            return cls(ZoneInfo("UTC"))

    def when(self, moment: datetime | str) -> str:
        local = self._local(moment)
        year = "" if abs((utc_now() - local).days) < 180 else f" {local.year}"
        return f"{local:%a} {local.day} {local:%b}{year} {local:%H:%M %Z}"

    def time(self, moment: datetime) -> str:
        return f"{self._local(moment):%H:%M:%S}"

    def _local(self, moment: datetime | str) -> datetime:
        parsed = datetime.fromisoformat(moment) if isinstance(moment, str) else moment
        return parsed.astimezone(self.zone)


def span(start: datetime, end: datetime | None = None) -> str:
    seconds = abs(((end or utc_now()) - start).total_seconds())
    for unit, size, least in (("days", 86400, 2), ("h", 3600, 2), ("min", 60, 2)):
        if seconds >= least * size:
            return f"{seconds / size:.0f} {unit}"
    return f"{seconds:.0f} s"


def plain(name: str) -> str:
    return name.replace("_", " ")


def capfirst(text: str) -> str:
    return text[:1].upper() + text[1:]


def task(found: Task) -> str:
    return plain(found.subject) if found.kind == "call" else f"{found.kind} {found.subject}".strip()


def task_status(found: Task) -> str:
    """A task that ran to its end has not always got what was asked for."""
    if found.status != "succeeded":
        return found.status
    return "answered" if found.kind == "call" else "finished" if found.exit_status else "succeeded"


def tone(state: str) -> str:
    return _TONE.get(state, "quiet")


def number(value: float | None) -> str:
    return "\N{EN DASH}" if value is None else figure(value)


def diff_lines(patch: str) -> Iterator[tuple[str, str]]:
    """Each line with its kind. A file's header becomes its name; no line of a hunk is hidden."""
    in_hunk, name = False, ""
    for line in patch.replace("\r\n", "\n").removesuffix("\n").split("\n"):
        if line.startswith("diff --git "):
            in_hunk = False
        elif line.startswith("@@"):
            yield ("hunk", line) if in_hunk else ("file", name)
            in_hunk = True
        elif in_hunk or not line.startswith(("--- ", "+++ ", "new file ", "index ")):
            yield {"+": "added", "-": "removed"}.get(line[:1], ""), line
        elif line.startswith("+++ "):
            name = line[4:].removeprefix("b/")


def symptom(found: Symptom) -> str:
    if found.metric in DRIFTS:  # measured against a training window, and not against the usual
        return found.detail
    what = " ".join(filter(None, (plain(found.metric), found.column and f"of {found.column}")))
    what += f" ({found.subject})" if found.subject else ""
    if found.observed is None or found.expected is None:
        return f"{what}: {found.detail}" if found.detail else what
    return f"{what} is {number(found.observed)}; {number(found.expected)} is usual"
