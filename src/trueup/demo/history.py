"""Gives an estate a git history, with one recent commit that is innocent of the fault."""

import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date, timedelta
from pathlib import Path

from trueup.connectors.git import environment_apart
from trueup.demo.story import Branch

ON_CALL = "data-oncall@example.com"
PLATFORM = "Data Platform <data-platform@example.com>"
ANALYTICS = "Analytics Engineering <analytics@example.com>"

# Days before the last, author, subject, paths.
COMMITS = (
    (120, PLATFORM, "Set up the project", ".gitignore dbt_project.yml profiles.yml"),
    (117, PLATFORM, "Declare and stage the sources", "macros models/staging"),
    (110, ANALYTICS, "Add the intermediate model", "models/intermediate"),
    (104, ANALYTICS, "Add the daily marts", "models/marts"),
    (3, ANALYTICS, "Record who reads the marts", "."),
)


def _git(folder: Path, *arguments: str, at: str | None = None) -> None:
    env = environment_apart()
    if at:
        env.update(GIT_AUTHOR_DATE=at, GIT_COMMITTER_DATE=at)
    subprocess.run(["git", *arguments], cwd=folder, env=env, check=True, capture_output=True)


def commit_project(folder: Path, last_day: date) -> None:
    _git(folder, "init", "--initial-branch=main")
    _git(folder, "config", "user.name", "Data On-call")
    _git(folder, "config", "user.email", ON_CALL)
    _git(folder, "config", "commit.gpgsign", "false")
    for days, author, subject, paths in COMMITS:
        when = f"{last_day - timedelta(days=days)}T10:30:00Z"
        _git(folder, "add", *paths.split())
        _git(folder, "commit", f"--author={author}", f"--message={subject}", at=when)


def commit_all(folder: Path, subject: str) -> None:
    _git(folder, "add", "--all")
    _git(folder, "commit", f"--message={subject}")


@contextmanager
def on_branch(folder: Path, branch: Branch) -> Iterator[None]:
    """Commits the edit on a branch of its own, which stays when main is checked out again."""
    _git(folder, "checkout", "-b", branch.name)
    try:
        file = folder / branch.path
        file.write_text(file.read_text().replace(branch.old, branch.new))
        _git(folder, "commit", "--all", f"--author={ANALYTICS}", f"--message={branch.subject}")
        yield
    finally:
        _git(folder, "checkout", "main")
