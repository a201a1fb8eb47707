"""Breaks a sample estate and takes it through the real loop, with the owner's part played too."""

import os
from dataclasses import dataclass
from datetime import date, datetime
from pathlib import Path

from trueup.admin.init import init
from trueup.approve.incidents import IncidentView, incidents
from trueup.core.base import Progress, quiet
from trueup.core.errors import TrueupError
from trueup.core.records import Receipt
from trueup.demo.estates import Estate, create
from trueup.demo.history import commit_all
from trueup.tasks.attempt import scan_here
from trueup.tasks.decide import approve
from trueup.tasks.manage import request_scan
from trueup.workspace.workspace import Workspace


@dataclass(frozen=True)
class Tour:
    estate: Estate
    found: IncidentView  # as the first scan showed it
    merged: IncidentView | None  # as the scan after the code change did
    receipt: Receipt
    closed: IncidentView


def opened(estate: Estate) -> Workspace:
    return workspace_in(estate.folder, estate.as_of)


def workspace_in(folder: Path, as_of: datetime) -> Workspace:
    # Named in full, so that the user's own DBT_* settings cannot aim it elsewhere.
    workspace = Workspace(folder, profiles_dir=folder, target="prod")
    workspace.as_of = as_of
    return workspace


def stage(
    name: str, folder: Path, last_day: date, postgres: str | None, progress: Progress
) -> tuple[Estate, IncidentView]:
    """A broken estate, scanned once, with its fix waiting for a decision."""
    progress("Generating 90 days of data")
    estate = create(name, folder, last_day=last_day, postgres=postgres)
    os.environ.update(estate.env)
    progress("Playing the fault, and building with dbt: every test passes")
    estate.damage()
    with opened(estate) as workspace:
        settings = init(workspace).path
    # Its data ends yesterday, so a scan by the real clock would soon find every source stale.
    settings.write_text(f"{settings.read_text()}scan:\n  schedule: off\n")
    commit_all(estate.folder, "Add trueup")
    return estate, _scanned(estate, progress)


def tour(
    name: str, folder: Path, last_day: date, postgres: str | None = None, progress: Progress = quiet
) -> Tour:
    return repair(*stage(name, folder, last_day, postgres, progress), progress)


def repair(estate: Estate, found: IncidentView, progress: Progress) -> Tour:
    proposal, merged = found.proposals[0], None
    if proposal.kind == "code_change":
        progress(f"As the owner: approving {proposal.id}, and committing the files")
        with opened(estate) as workspace:
            approve(workspace, proposal.id)
        commit_all(estate.folder, proposal.title)
        merged = _scanned(estate, progress)
        proposal = merged.proposals[0]
    progress(f"As the owner: approving {proposal.id}")
    with opened(estate) as workspace:
        receipt = approve(workspace, proposal.id, wait=True, progress=progress).receipt
        assert receipt
        return Tour(estate, found, merged, receipt, incidents(workspace, found.id)[0])


def merge_when_written(home: Workspace, progress: Progress) -> None:
    """Plays the repository for somebody in a browser: commits an approved diff, and scans."""
    with home.store.reading() as tx:
        waiting = tx.incidents(statuses=["awaiting_merge"])
    if waiting and home.git.uncommitted():
        progress(f"As your repository would: committing the fix for {waiting[0].id}, and scanning")
        commit_all(home.folder, f"Fix {waiting[0].id}")
        request_scan(home)


def _scanned(estate: Estate, progress: Progress) -> IncidentView:
    with opened(estate) as workspace:
        found = scan_here(workspace, estate.as_of, progress).incidents
    if len(found) != 1 or not (found[0].proposals and found[0].proposals[0].plan):
        seen = "; ".join(f"{i.summary} {' '.join(i.notes)}" for i in found) or "no incident"
        raise TrueupError(f"The {estate.name} estate did not go as it should: {seen}")
    return found[0]
