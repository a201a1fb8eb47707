"""Rehearses a fix that an agent or a person offers, and proposes it if it passes."""

import re
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime

from trueup.approve.deadlines import with_deadlines
from trueup.approve.granting import try_grant
from trueup.approve.incidents import ProposalView
from trueup.approve.status import ownership_of, settle
from trueup.connectors.dbt.settings import parse_yaml
from trueup.connectors.patches import patched
from trueup.core.base import Frozen, Progress, digest, quiet
from trueup.core.errors import CancelledError, InputError, RefusedError
from trueup.core.incidents import CLOSED, Incident
from trueup.core.plans import CheckResult, Edit, Proposal, Rehearsal
from trueup.detect.observe import observe, recheck
from trueup.diagnose.investigate import investigate
from trueup.graph.manifest import macros_used
from trueup.measure.failures import MEASURE_ERRORS, describe_error
from trueup.measure.findings import Finding
from trueup.repair.code_fixes import proposal_of
from trueup.repair.offered_fixes import is_provable, rehearse_candidate
from trueup.repair.rehearsal import Stage
from trueup.repair.screening import screen_jinja, screen_yaml
from trueup.scan.record import is_offerable, needs_of
from trueup.scan.tracking import Tracker
from trueup.workspace.project_code import ProjectCode
from trueup.workspace.scan_history import edits_of, load_history, open_lab
from trueup.workspace.workspace import Workspace, refusals_audited

MAX_TITLE = 200


class Candidate(Frozen):
    accepted: bool
    rehearsal: Rehearsal
    proposal: ProposalView | None = None
    reason: str


def propose_fix(
    workspace: Workspace,
    incident_id: str,
    title: str,
    *,
    diff: str | None = None,
    files: Mapping[str, str] | None = None,
    progress: Progress = quiet,
    as_of: datetime | None = None,
    tested: Sequence[CheckResult] = (),
) -> Candidate:
    """Give a `diff` for the repository's root, or `files` by path from the project's folder.

    `tested` is what it has passed already.
    """
    _ = workspace.config
    with refusals_audited(workspace, "propose", incident_id):
        workspace.require("propose")
    title, offer = " ".join(title.split()), files if diff is None else diff
    if not 0 < len(title) <= MAX_TITLE or UNSEEN.search(title):
        raise InputError(f"Give the fix a title of 1 to {MAX_TITLE} printable characters.")
    if not offer or (diff is not None and files is not None):
        raise InputError("Give the fix either as a diff or as whole files.")
    with workspace.lock():
        with workspace.store.reading() as tx:
            incident = tx.incident(incident_id)
        edits: tuple[Edit, ...] = ()
        rehearsal = Rehearsal(passed=False)
        try:
            _require_open(incident)
            progress("Reading the fix")
            edits = offered_edits(workspace, offer)
            stage, finding = _find_again(workspace, incident, as_of, progress)
            progress(f"Rehearsing the fix for {incident.id}")
            rehearsal = _rehearse(stage, finding, edits)
            if rehearsal.passed:
                rehearsal = rehearsal.but(checks=(*rehearsal.checks, *tested))
                proposal = proposal_of(stage, finding, title, edits, rehearsal)
                return _save(workspace, incident, proposal)
            check = rehearsal.checks[-1]
            reason = f"It failed the check '{check.name}'" + (
                f": {check.detail}" if check.detail else "."
            )
        except CancelledError:
            raise
        except RefusedError as error:
            reason = str(error)
        details = {
            "title": title,
            "reason": reason,
            "files": {e.path: digest(e.after) for e in edits},
        }
        with workspace.store.transaction() as tx:
            tx.audit(workspace.actor, "candidate.failed", incident.id, details)
        return Candidate(accepted=False, rehearsal=rehearsal, reason=reason)


def _require_open(incident: Incident) -> None:
    if incident.status in (*CLOSED, "repairing"):
        raise RefusedError(
            f"{incident.standing}, so it takes no fix. `trueup incidents` lists the open ones."
        )
    if incident.is_about_cost:
        raise RefusedError(
            f"{incident.id} is about cost, so no wrong result can prove a fix. "
            "Try `trueup spend --savings`, or commit the change."
        )


def _find_again(
    workspace: Workspace, incident: Incident, as_of: datetime | None, progress: Progress
) -> tuple[Stage, Finding]:
    if incident.target != workspace.warehouse.identity:
        raise RefusedError(
            f"{incident.id} is about {incident.target}, not {workspace.warehouse.identity}. "
            "Start trueup with the --target that has it."
        )
    past = load_history(workspace)
    lab = open_lab(workspace, past, as_of)
    code = ProjectCode(workspace, lab.options.now, past.judged, past.fixes)
    progress("Finding the cause again")
    findings = investigate(lab, code, observe(lab).symptoms).findings
    tracker = Tracker(workspace, lab, code, past)
    same = (f for f in findings if f.cause.key.lower() == incident.cause.key.lower())
    finding = next((f for f in same if not (f.harmless or tracker.is_mended(f))), None)
    if finding is None:
        raise RefusedError(
            f"The cause of {incident.id} does not show in today's data and code, so no fix can be "
            "proven against it. `trueup scan` says what is left to do."
        )
    if not is_provable(finding):
        raise RefusedError(
            f"Nothing could prove a fix for {incident.id}: for this {finding.cause.kind}, the data "
            "does not show what other code should give. Follow the incident's notes and "
            "proposals, or have the change reviewed as a commit of your own."
        )
    return Stage(lab, code, recheck), finding


def _rehearse(stage: Stage, finding: Finding, edits: tuple[Edit, ...]) -> Rehearsal:
    try:
        return rehearse_candidate(stage, finding, edits)
    except (RecursionError, *MEASURE_ERRORS) as error:
        check = CheckResult(name="it can be measured", passed=None, detail=describe_error(error))
        return Rehearsal(passed=False, checks=(check,))


def _save(workspace: Workspace, incident: Incident, proposal: Proposal) -> Candidate:
    assert proposal.plan and proposal.rehearsal
    actor, edits, rehearsal = workspace.actor, edits_of(proposal), proposal.rehearsal
    ownership = ownership_of(workspace, proposal, incident)
    if not is_offerable(workspace, incident, ownership):
        needs = needs_of(proposal, incident, ownership)
        raise RefusedError(f"It passed its rehearsal, and is withheld. It needs {needs}.")
    proposal = proposal.but(
        incident=incident.id,
        author=actor,
        domains=tuple(ownership.domains),
        diff=workspace.git.diff(edits),
    )
    for feature in workspace.features:
        proposal = feature.draft(workspace.config, proposal, incident)
    with workspace.store.transaction() as tx:
        _require_open(tx.incident(incident.id))  # an owner may have decided meanwhile
        same = {p.status: p for p in tx.proposals(incident.id) if {*edits_of(p)} == {*edits}}
        if rejected := same.get("rejected"):
            raise RefusedError(f"An owner rejected this change as {rejected.id}. Offer another.")
        if saved := same.get("pending"):
            tx.audit(actor, "candidate.repeated", saved.id)
            reason = f"It passed its rehearsal, and is already waiting as {saved.id}."
        else:
            saved = tx.save_proposal(with_deadlines(workspace, proposal))
            details = {"kind": saved.kind, "digest": saved.plan.digest if saved.plan else None}
            tx.audit(actor, "proposal.made", saved.id, details)
            saved = try_grant(workspace, tx, saved, ownership)
            settle(tx, incident.id)
            reason = f"It passed its rehearsal, and waits for an owner as {saved.id}."
    view = ProposalView(**dict(saved))
    return Candidate(accepted=True, rehearsal=rehearsal, proposal=view, reason=reason)


MAX_FILES = 10
MAX_BYTES = 200_000  # of a diff, and of each file

_PATH = re.compile(r"(?:\w[\w .-]{0,99}/){0,20}\w[\w .-]{0,99}\.(?:sql|ya?ml)")
# Parsers disagree on whether these end a line, and some make a diff read as it does not run.
UNSEEN = re.compile(
    "[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]|\r(?!\n)"
)


def offered_edits(workspace: Workspace, offer: str | Mapping[str, str]) -> tuple[Edit, ...]:
    """Models first. Raises RefusedError for anything that a fix may not do."""
    if isinstance(offer, str):
        _require_text("The diff", offer)
        offer = patched(offer, workspace.git.prefix, lambda path: _read(workspace, path))
    if len(offer) > MAX_FILES:
        raise RefusedError(f"The fix has {len(offer)} files. Keep to {MAX_FILES}.")
    given = (Edit(path=p, before=_read(workspace, p), after=offer[p]) for p in sorted(offer))
    edits = [edit for edit in given if edit.before != edit.after]
    models = _models(workspace)
    manifest, computed = workspace.compiled.manifest, _computed_vars(workspace)
    for edit in edits:
        _require_text(edit.path, edit.after)
        if not edit.path.endswith(".sql"):
            screen_yaml(edit)
            continue
        nodes = [manifest["nodes"][models[edit.path]]] if edit.path in models else []
        macros = "\n".join(macro["macro_sql"] for macro in macros_used(manifest["macros"], nodes))
        screen_jinja(edit, macros, computed)
    if not any(edit.path in models for edit in edits):
        raise RefusedError("The fix changes no model, so the fault would stay. Edit a model's SQL.")
    return tuple(sorted(edits, key=lambda edit: edit.path not in models))


def _models(workspace: Workspace) -> dict[str, str]:
    return {a.path: a.id for a in workspace.graph.assets.values() if a.kind == "model" and a.path}


def _read(workspace: Workspace, path: str) -> str | None:
    """The present text of a file that a fix may touch."""
    file, project = workspace.folder / path, workspace.project
    if not _PATH.fullmatch(path) or file.resolve() != file:
        raise RefusedError(
            f"{path[:200]!a} is not a .sql or .yml file inside the project, or is behind a link. "
            "Give a plain path from the project's folder."
        )

    def under(*folders: str) -> bool:
        return path.startswith(tuple(f"{folder}/" for folder in folders))

    special = (f"{at}/{name}" for at in project.test_paths for name in ("generic", "fixtures"))
    is_new_test = under(*project.test_paths) and not (under(*special) or file.exists())
    if not (
        path in _models(workspace) or is_new_test
        if path.endswith(".sql")
        else under(*project.model_paths)
    ):
        raise RefusedError(
            f"{path} is not an existing model, a new singular test or a YAML file beside the "
            "models. A fix may touch nothing else."
        )
    try:
        return file.read_bytes().decode()
    except FileNotFoundError:
        return None
    except (OSError, UnicodeDecodeError):
        raise RefusedError(f"{path} cannot be read as UTF-8 text. Change it by hand.") from None


def _require_text(what: str, text: str) -> None:
    if len(text.encode(errors="replace")) > MAX_BYTES:
        raise RefusedError(f"{what} is over {MAX_BYTES:,} bytes. Offer a smaller change.")
    if found := UNSEEN.search(text):
        raise RefusedError(f"{what} holds the control character {found[0]!a}. Remove it.")


def _computed_vars(workspace: Workspace) -> set[str]:
    """dbt renders a var when it is read, so one that holds Jinja can reach the environment."""

    def names(values: object) -> Iterator[str]:
        for name, value in values.items() if isinstance(values, dict) else ():
            if re.search(r"\{[{%]", str(value)):
                yield from (str(name), *names(value))

    files = (workspace.folder / name for name in ("dbt_project.yml", "vars.yml"))
    found = [parse_yaml(file.read_bytes(), file).get("vars") for file in files if file.is_file()]
    return {name for values in (*found, workspace.settings.vars) for name in names(values)}
