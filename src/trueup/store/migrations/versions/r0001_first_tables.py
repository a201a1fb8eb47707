"""Projects, their records, the audit log and what one scan leaves the next."""

from alembic import op
from sqlalchemy import Column, ForeignKey, Integer, Text

revision = "0001"
down_revision = None

NUMBERED = {
    "incidents": ("status", "body"),
    "proposals": ("incident", "status", "body"),
    "grants": ("proposal", "body"),
    "executions": ("proposal", "body"),
    "receipts": ("incident", "proposal", "body"),
    "audit": ("at", "actor", "action", "subject", "details", "previous", "hash"),
}


def _project() -> Column[str]:
    return Column("project", Text, ForeignKey("trueup_projects.name"), primary_key=True)


def upgrade() -> None:
    op.create_table("trueup_projects", Column("name", Text, primary_key=True), Column("halt", Text))
    for name, columns in NUMBERED.items():
        op.create_table(
            f"trueup_{name}",
            _project(),
            Column("number", Integer, primary_key=True, autoincrement=False),
            *(Column(column, Text, nullable=False) for column in columns),
        )
    op.create_table(
        "trueup_memory",
        _project(),
        Column("kind", Text, primary_key=True),
        Column("key", Text, primary_key=True),
        Column("value", Text, nullable=False),
    )
