"""The outbox of notifications, and each channel's place in the feed."""

from alembic import op
from sqlalchemy import Column, ForeignKey, Integer, Text

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.create_table(
        "trueup_outbox",
        Column("project", Text, ForeignKey("trueup_projects.name"), primary_key=True),
        Column("number", Integer, primary_key=True, autoincrement=False),
        *(Column(name, Text, nullable=False) for name in ("channel", "subject", "status", "body")),
    )
    for column in ("subject", "status"):
        op.create_index(f"trueup_outbox_{column}", "trueup_outbox", ["project", column, "number"])
    op.create_table(
        "trueup_channels",
        Column("project", Text, ForeignKey("trueup_projects.name"), primary_key=True),
        Column("name", Text, primary_key=True),
        Column("body", Text, nullable=False),
    )
