"""Classifications as requests to change dbt's YAML."""

from collections import defaultdict
from collections.abc import Sequence

from trueup.approve import requests
from trueup.approve.incidents import ProposalView
from trueup.core.base import Frozen, Progress, quiet, utc_now
from trueup.core.errors import InputError, RefusedError, suggest
from trueup.core.plans import Edit, Plan, Proposal, WriteFiles
from trueup.features.privacy.report import classify_columns, last_classified, note_offer
from trueup.features.privacy.types import Classification
from trueup.measure.wording import listed, short
from trueup.repair.dbt_yaml import add_meta, file_of
from trueup.repair.yaml_edits import UneditableError
from trueup.workspace.project_code import ProjectCode
from trueup.workspace.workspace import Workspace


class Offered(Frozen):
    proposals: tuple[ProposalView, ...]
    notes: tuple[str, ...]


class _Draft(ProjectCode):
    """The project with one file's edits so far, so that each builds on the last."""

    edit: Edit | None = None

    def read(self, path: str, revision: str | None = None) -> str | None:
        return self.edit.after if self.edit else super().read(path, revision)


def propose_marks(
    workspace: Workspace,
    selectors: Sequence[str] = (),
    columns: Sequence[str] = (),
    without: Sequence[str] = (),
    again: bool = False,
    progress: Progress = quiet,
) -> Offered:
    """One request for each file, since two diffs of one file could not both be applied."""
    _ = workspace.config
    found, graph = classify_columns(workspace, selectors, progress), workspace.graph
    wanted, known = {name.lower() for name in columns}, {c.column.lower() for c in found.columns}
    left_out = {name.lower() for name in without}
    if unknown := sorted((wanted | left_out) - known):
        hint = suggest(unknown[0], known) or " `trueup privacy` lists those that have."
        raise InputError(f"No selected column called {unknown[0]} has a classification.{hint}")
    notes, files = list(found.notes), defaultdict(list)
    for one in found.columns:
        is_due = one.state == "new" or (again and one.state == "rejected")
        if is_due and one.column.lower() in (wanted or known) - left_out:
            files[file_of(graph[one.asset])].append(one)
    waiting = {
        file_of(graph[one.asset]): one.proposal
        for one in last_classified(workspace).columns
        if one.state == "proposed"
    }
    proposals = []
    for file, some in files.items():
        if file in waiting:
            notes.append(f"More marks for {file} wait until {waiting[file]} is decided.")
            continue
        try:
            if proposal := _propose(workspace, some, notes):
                proposals.append(ProposalView(**dict(proposal)))
        except RefusedError as error:
            notes.append(f"No request for {file}: {error}")
    return Offered(proposals=tuple(proposals), notes=tuple(notes))


def _propose(
    workspace: Workspace, columns: Sequence[Classification], notes: list[str]
) -> Proposal | None:
    draft, marked = _Draft(workspace, utc_now()), []
    for one in columns:
        asset, mark = workspace.graph[one.asset], ("pii", one.label)
        try:
            edit = add_meta(draft, asset, one.column, mark, workspace.warehouse.dialect)
        except UneditableError as error:
            notes.append(f"No diff for {asset.label}.{one.column}: {error}.")
            continue
        draft.edit = (draft.edit or edit).but(after=edit.after)
        marked.append(one)
    if not draft.edit:
        return None
    names = [f"{short(one.asset)}.{one.column}" for one in marked]
    reasons = (f"{n} is {c.label}: {c.evidence}." for n, c in zip(names, marked, strict=True))
    proposal = requests.propose(
        workspace,
        Proposal(
            kind="code_change",
            title=f"Mark {listed(names, 3)} as personal data",
            detail="\n".join(reasons),
            assets=tuple(dict.fromkeys(one.asset for one in marked)),
            diff=workspace.git.diff((draft.edit,)),
            plan=Plan(
                target=workspace.warehouse.identity,
                steps=(WriteFiles(edits=(draft.edit,)),),
                undo="Restore the file, or revert the commit.",
            ),
        ),
    )
    with workspace.store.transaction() as tx:
        for one in marked:
            note_offer(tx, one, proposal)
    return proposal
