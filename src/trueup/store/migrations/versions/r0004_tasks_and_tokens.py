"""Tasks, events, notices and tokens, fixes' outcomes, and the assets of each incident."""

import json

from alembic import op
from sqlalchemy import Column, ForeignKey, Integer, Text, text

revision = "0004"
down_revision = "0003"

_TABLES = {
    "tasks": ("status", "subject", "key", "body"),
    "events": ("subject", "at", "kind", "text"),
    "notices": ("status", "body"),
    "tokens": ("hash", "body"),
}
_INDEXES = (
    ("tasks", "status"),
    ("tasks", "subject"),
    ("tasks", "key"),
    ("events", "subject"),
    ("notices", "status"),
    ("incidents", "status"),
    ("proposals", "incident"),
    ("proposals", "status"),
    ("grants", "proposal"),
    ("executions", "proposal"),
    ("audit", "subject"),
    ("receipts", "incident"),
    ("receipts", "proposal"),
)


def upgrade() -> None:
    for name, columns in _TABLES.items():
        op.create_table(
            f"trueup_{name}",
            Column("project", Text, ForeignKey("trueup_projects.name"), primary_key=True),
            Column("number", Integer, primary_key=True, autoincrement=False),
            *(Column(column, Text, nullable=False) for column in columns),
        )
    for name, column in _INDEXES:
        op.create_index(f"trueup_{name}_{column}", f"trueup_{name}", ["project", column, "number"])
    op.create_table(
        "trueup_outcomes",
        Column("project", Text, ForeignKey("trueup_projects.name"), primary_key=True),
        Column("number", Integer, primary_key=True, autoincrement=False),
        Column("domain", Text, primary_key=True),
        *(Column(name, Text, nullable=False) for name in ("fix_class", "ending")),
        *(Column(name, Integer, nullable=False) for name in ("level", "unasked")),
    )
    by = ["project", "domain", "fix_class", "ending", "number"]
    op.create_index("trueup_outcomes_class", "trueup_outcomes", by)
    touches = op.create_table(
        "trueup_touches",
        Column("project", Text, ForeignKey("trueup_projects.name"), primary_key=True),
        Column("asset", Text, primary_key=True),
        Column("number", Integer, primary_key=True, autoincrement=False),
        Column("shows", Integer, nullable=False),
    )
    op.create_index("trueup_touches_number", "trueup_touches", ["project", "number"])
    rows = []
    for row in op.get_bind().execute(text("select project, number, body from trueup_incidents")):
        incident = json.loads(row.body)
        shown = {part["asset"] for part in (incident["cause"], *incident["symptoms"])}
        rows += [
            {"project": row.project, "asset": a, "number": row.number, "shows": int(a in shown)}
            for a in shown.union(incident["blast_radius"])
        ]
    op.bulk_insert(touches, rows)
