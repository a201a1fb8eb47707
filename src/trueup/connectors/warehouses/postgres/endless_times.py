"""PostgreSQL's `infinity` as the end of Python's calendar. psycopg would fail the whole query."""

from datetime import UTC, date, datetime
from typing import Any

import psycopg
from psycopg.abc import Buffer
from psycopg.adapt import Loader
from psycopg.pq import Format

# A day inside the calendar, so that any time zone can show them.
_FIRST, _LAST = datetime(1, 1, 2, tzinfo=UTC), datetime(9999, 12, 30, tzinfo=UTC)
_ENDS: dict[str, tuple[date, date]] = {
    "date": (_FIRST.date(), _LAST.date()),
    "timestamp": (_FIRST.replace(tzinfo=None), _LAST.replace(tzinfo=None)),
    "timestamptz": (_FIRST, _LAST),
}


def _loader(name: str) -> type[Loader]:
    usual = psycopg.adapters.get_loader(psycopg.adapters.types[name].oid, Format.TEXT)
    ends = dict(zip((b"-infinity", b"infinity"), _ENDS[name], strict=True))

    class Endless(Loader):
        def __init__(self, oid: int, context: Any = None) -> None:
            super().__init__(oid, context)
            assert usual
            self._usual = usual(oid, context)

        def load(self, data: Buffer) -> Any:
            return ends.get(bytes(data)) or self._usual.load(data)

    return Endless


ADAPTERS = psycopg.adapt.AdaptersMap(psycopg.adapters)
for _name in _ENDS:
    ADAPTERS.register_loader(_name, _loader(_name))
