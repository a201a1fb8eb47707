"""Tasks, their events, notices and tokens."""

from trueup.domain.access import StoredToken
from trueup.domain.base import utc_now
from trueup.domain.tasks import Event, Notice, Task
from trueup.store import tables
from trueup.store.records import Kind, Records

MAX_LINE = 2_000

_TASK = Kind(Task, tables.tasks, "TSK", "task", "`trueup tasks` lists them.")
_NOTICE = Kind(Notice, tables.notices, "NTC", "notice", "`trueup inbox` lists the open ones.")
_TOKEN = Kind(StoredToken, tables.tokens, "TOK", "token", "`trueup token list` shows them.")


class WorkRecords(Records):
    def tasks(self, *statuses: str, last: int | None = None, **equal: str) -> list[Task]:
        """`equal` may hold a `subject` or a `key`."""
        columns = tables.tasks.c
        wanted = [columns[name] == value for name, value in equal.items()]
        wanted += [columns.status.in_(statuses)] if statuses else []
        return self._all(_TASK, *wanted, last=last)

    def task(self, id: str) -> Task:
        return self._one(_TASK, id)

    def save_task(self, task: Task) -> Task:
        return self._save(_TASK, task)

    def events(self, task: str | None = None, after: int = 0) -> list[Event]:
        columns = tables.events.c
        query = self._rows(tables.events).where(columns.number > after).order_by(columns.number)
        rows = self._run(query.where(columns.task == task) if task else query)
        return [Event.model_validate(dict(row)) for row in rows.mappings()]

    def add_event(self, task: str, kind: str, text: str) -> None:
        # PostgreSQL's text holds no NUL, and no encoding holds half a surrogate pair.
        line = text[:MAX_LINE].replace("\x00", "").encode(errors="replace").decode()
        key = {"project": self.project, "number": self._next(tables.events)}
        values = {"task": task, "at": utc_now().isoformat(), "kind": kind, "text": line}
        self._run(tables.events.insert(), key | values)

    def open_notices(self) -> list[Notice]:
        return self._all(_NOTICE, tables.notices.c.status == "open")

    def notice(self, id: str) -> Notice:
        return self._one(_NOTICE, id)

    def save_notice(self, notice: Notice) -> Notice:
        return self._save(_NOTICE, notice)

    def tokens(self, hash: str | None = None) -> list[StoredToken]:
        return self._all(_TOKEN, *([tables.tokens.c.hash == hash] if hash else []))

    def token(self, id: str) -> StoredToken:
        return self._one(_TOKEN, id)

    def save_token(self, token: StoredToken) -> StoredToken:
        return self._save(_TOKEN, token)
