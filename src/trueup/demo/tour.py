"""Breaks a sample estate and takes it through the real loop, with the owner's part played too."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date
from pathlib import Path

from trueup.app.decisions import approve
from trueup.app.incidents import IncidentView, incidents
from trueup.app.init import init
from trueup.app.scan import scan
from trueup.app.workspace import Workspace
from trueup.demo.estates import Estate, create
from trueup.demo.history import commit_all
from trueup.domain.errors import TrueupError
from trueup.domain.records import Receipt


@dataclass(frozen=True)
class Tour:
    estate: Estate
    found: IncidentView  # as the first scan showed it
    merged: IncidentView | None  # as the scan after the code change did
    receipt: Receipt
    closed: IncidentView


def tour(
    name: str,
    folder: Path,
    last_day: date,
    postgres: str | None = None,
    progress: Callable[[str], None] = lambda _: None,
) -> Tour:
    def opened() -> Workspace:
        # Named in full, so that the user's own DBT_* settings cannot aim it elsewhere.
        return Workspace(estate.folder, profiles_dir=estate.folder, target="prod")

    def scanned() -> IncidentView:
        with opened() as workspace:
            found = scan(workspace, estate.as_of, progress).incidents
        if len(found) != 1 or not (found[0].proposals and found[0].proposals[0].plan):
            seen = "; ".join(f"{i.summary} {' '.join(i.notes)}" for i in found) or "no incident"
            raise TrueupError(f"The {name} estate did not go as it should: {seen}")
        return found[0]

    progress("Generating 90 days of data")
    estate = create(name, folder, last_day=last_day, postgres=postgres)
    os.environ.update(estate.env)
    progress("Playing the fault, and building with dbt: every test passes")
    estate.damage()
    with opened() as workspace:
        init(workspace)
    commit_all(estate.folder, "Add trueup")

    found, merged = scanned(), None
    proposal = found.proposals[0]
    if proposal.kind == "code_change":
        progress(f"As the owner: approving {proposal.id}, and committing the files")
        with opened() as workspace:
            approve(workspace, proposal.id)
        commit_all(estate.folder, proposal.title)
        merged = scanned()
        proposal = merged.proposals[0]
    progress(f"As the owner: approving {proposal.id}")
    with opened() as workspace:
        receipt = approve(workspace, proposal.id, wait=True, progress=progress).receipt
        assert receipt
        return Tour(estate, found, merged, receipt, incidents(workspace, found.id)[0])
