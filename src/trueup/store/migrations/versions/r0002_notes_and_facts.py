"""Notes on hops that dbt cannot see, and facts that incidents leave."""

from alembic import op
from sqlalchemy import Column, ForeignKey, Integer, Text

revision = "0002"
down_revision = "0001"

NUMBERED = {"notes": ("asset", "body"), "facts": ("asset", "status", "body")}


def upgrade() -> None:
    for name, columns in NUMBERED.items():
        op.create_table(
            f"trueup_{name}",
            Column("project", Text, ForeignKey("trueup_projects.name"), primary_key=True),
            Column("number", Integer, primary_key=True, autoincrement=False),
            *(Column(column, Text, nullable=False) for column in columns),
        )
