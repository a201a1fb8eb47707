"""Tasks and their events, notices and tokens."""

from alembic import op
from sqlalchemy import Column, ForeignKey, Integer, Text

revision = "0004"
down_revision = "0003"

_TABLES = {
    "tasks": ("status", "subject", "key", "body"),
    "events": ("task", "at", "kind", "text"),
    "notices": ("status", "body"),
    "tokens": ("hash", "body"),
}
_INDEXES = (
    ("tasks", "status"),
    ("tasks", "subject"),
    ("tasks", "key"),
    ("events", "task"),
    ("notices", "status"),
    ("incidents", "status"),
    ("proposals", "incident"),
    ("proposals", "status"),
    ("grants", "proposal"),
    ("executions", "proposal"),
    ("audit", "subject"),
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
