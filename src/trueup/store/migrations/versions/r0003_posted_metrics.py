"""Numbers that flows post."""

from alembic import op
from sqlalchemy import Column, Double, ForeignKey, Text

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.create_table(
        "trueup_metrics",
        Column("project", Text, ForeignKey("trueup_projects.name"), primary_key=True),
        *(Column(name, Text, primary_key=True) for name in ("asset", "name", "time")),
        Column("value", Double, nullable=False),
    )
