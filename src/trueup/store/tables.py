"""The tables as the newest migration leaves them.

A record is one JSON `body`, so that a new optional field needs no migration. The other columns
are there to find it by.
"""

from sqlalchemy import Column, Double, ForeignKey, Integer, MetaData, Table, Text

REVISION = "0003"
VERSION_TABLE = "trueup_version"

metadata = MetaData()

projects = Table(
    "trueup_projects",
    metadata,
    Column("name", Text, primary_key=True),
    Column("halt", Text),
)


def _project() -> Column[str]:
    return Column("project", Text, ForeignKey(projects.c.name), primary_key=True)


def _numbered(name: str, *columns: str) -> Table:
    return Table(
        f"trueup_{name}",
        metadata,
        _project(),
        Column("number", Integer, primary_key=True, autoincrement=False),
        *(Column(column, Text, nullable=False) for column in columns),
    )


incidents = _numbered("incidents", "status", "body")
proposals = _numbered("proposals", "incident", "status", "body")
grants = _numbered("grants", "proposal", "body")
executions = _numbered("executions", "proposal", "body")
receipts = _numbered("receipts", "incident", "proposal", "body")
notes = _numbered("notes", "asset", "body")
facts = _numbered("facts", "asset", "status", "body")
audit = _numbered("audit", "at", "actor", "action", "subject", "details", "previous", "hash")

memory = Table(
    "trueup_memory",
    metadata,
    _project(),
    Column("kind", Text, primary_key=True),
    Column("key", Text, primary_key=True),
    Column("value", Text, nullable=False),
)

metrics = Table(
    "trueup_metrics",
    metadata,
    _project(),
    Column("asset", Text, primary_key=True),
    Column("name", Text, primary_key=True),
    Column("time", Text, primary_key=True),  # ISO 8601 in UTC, of one length, so that it sorts
    Column("value", Double, nullable=False),
)
