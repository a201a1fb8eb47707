"""Sample dbt projects with data, each with a fault that can be played on it."""

import os
import shutil
import subprocess
import sys
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from trueup.core.errors import DbtError, InputError, suggest
from trueup.demo import lender, marketplace
from trueup.demo.databases import Database, DuckDB, Postgres
from trueup.demo.history import commit_project
from trueup.demo.story import Fault, Figure, Story

ESTATES: dict[str, Story] = {"lender": lender.STORY, "marketplace": marketplace.STORY}

PROJECTS = Path(__file__).parent / "projects"
IGNORED = "target/\nlogs/\n.user.yml\n*.duckdb\n*.duckdb.wal\n"


@dataclass(frozen=True)
class Estate:
    name: str
    folder: Path
    story: Story
    as_of: datetime
    """05:00 after the last day: everything has landed, and the deadlines are still ahead."""
    _database: Database = field(repr=False)
    _fault: Fault = field(repr=False)
    _figures: dict[str, Figure] = field(repr=False)

    @property
    def env(self) -> dict[str, str]:
        """The variables that profiles.yml reads."""
        return self._database.env()

    @property
    def fault_since(self) -> datetime:
        """The event time from which `damage` affects rows."""
        return self._fault.since.replace(tzinfo=UTC)

    @property
    def truth(self) -> dict[str, int | Decimal]:
        """The key figures of a healthy or repaired warehouse."""
        return {name: figure.truth for name, figure in self._figures.items()}

    def figures(self) -> dict[str, int | Decimal]:
        """The same figures as the warehouse has them now."""
        return {name: self.query(figure.sql)[0][0] for name, figure in self._figures.items()}

    def query(self, sql: str) -> list[tuple[Any, ...]]:
        return self._database.query(sql)

    def build(self) -> None:
        """Runs a plain `dbt build`, and raises unless every model and test passes."""
        dbt = shutil.which("dbt", path=Path(sys.executable).parent) or shutil.which("dbt")
        if dbt is None:
            raise InputError("The demo needs dbt. Install trueup with its extra: trueup[demo].")
        # The user's DBT_PROJECT_DIR or DBT_PROFILES_DIR would aim this at a real warehouse.
        env = {name: value for name, value in os.environ.items() if not name.startswith("DBT_")}
        done = subprocess.run(
            [dbt, "build", "--quiet", "--no-use-colors"],
            cwd=self.folder,
            env={**env, **self.env, "DO_NOT_TRACK": "1"},
            capture_output=True,
            text=True,
        )
        if done.returncode:
            raise DbtError(f"dbt build failed in {self.folder}:\n{done.stdout}{done.stderr}")

    def damage(self) -> None:
        """Plays the fault, with one dbt run."""
        # A healthy build has already seen the rows that the fault is about to touch. Building
        # from nothing ends where the nightly runs would have ended.
        self.query(f"drop schema if exists {self.story.schema} cascade")
        self.query(self._fault.sql)
        self.build()
        for table in self._fault.late:
            self._database.append(table)


def create(
    name: str,
    folder: Path,
    *,
    last_day: date,
    postgres: str | None = None,
    seed: int = 0,
    database: Database | None = None,
) -> Estate:
    """Writes the project into an empty folder and loads healthy raw data. dbt is not run."""
    if name not in ESTATES:
        raise InputError(f"There is no sample estate called {name!r}.{suggest(name, ESTATES)}")
    folder = folder.resolve()
    if folder.exists() and any(folder.iterdir()):
        raise InputError(f"{folder} is not empty. Remove it, or choose another folder.")
    story = ESTATES[name]
    database = database or (Postgres(postgres) if postgres else DuckDB(folder / "warehouse.duckdb"))
    output = {**database.output(), "schema": story.schema, "threads": 2}

    shutil.copytree(PROJECTS / name, folder, dirs_exist_ok=True)
    (folder / ".gitignore").write_text(IGNORED)
    YAML().dump({name: {"target": "prod", "outputs": {"prod": output}}}, folder / "profiles.yml")
    commit_project(folder, last_day)

    world = story.generate(last_day, seed)
    # No `if not exists`: `damage` drops and edits these, so they must be the estate's own.
    schemas = {story.schema, *(table.name.partition(".")[0] for table in world.tables)}
    statements = [f"create schema {schema}" for schema in sorted(schemas)]
    statements += [f"create table {table.name} ({table.columns})" for table in world.tables]
    database.query("; ".join(statements))
    for table in world.tables:
        database.append(table)

    as_of = morning_after(last_day)
    return Estate(name, folder, story, as_of, database, world.fault, world.figures)


def morning_after(last_day: date) -> datetime:
    return datetime.combine(last_day + timedelta(days=1), time(5), UTC)
