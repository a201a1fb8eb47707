"""Steps that an orchestrator carries out. Its own records say whether one has been queued."""

import time
from collections.abc import Iterator
from contextlib import closing, suppress

from trueup.core.errors import HeldError, RefusedError, UnavailableError
from trueup.core.external_systems import JobProgress
from trueup.core.interfaces import Orchestrator, RunOutcome, Stoppable
from trueup.core.plans import Backfill, DbtRun, OrchestratorJob, Plan, Step
from trueup.execute.ports import Ports
from trueup.execute.verdict import measure_after

_LONGEST_PAUSE = 15.0
_LONGEST_SILENCE = 120.0
_TO_STOP = 120.0
_LEFT_RUNNING = "trueup no longer waits for it, and has not stopped it."


def orchestrator_job_of(step: Step) -> OrchestratorJob | None:
    return step.through if isinstance(step, Backfill | DbtRun) else None


def require_ready(plan: Plan, ports: Ports) -> None:
    """Each obstacle can be removed, so the approval stands and the plan waits."""
    for job_run in filter(None, map(orchestrator_job_of, plan.steps)):
        with closing(ports.orchestrator(job_run)) as system:
            _require_ready(system, job_run, ports)


def carry_out(job_run: OrchestratorJob, key: str, ports: Ports) -> RunOutcome:
    with closing(ports.orchestrator(job_run)) as system:
        if system.progress(key, job_run.request).state == "never_started":
            _require_ready(system, job_run, ports)
        return _see_through(system, job_run, key, ports)


def outcome(job_run: OrchestratorJob, key: str, ports: Ports) -> RunOutcome:
    """What became of an interrupted step. One that is under way is seen through."""
    with closing(ports.orchestrator(job_run)) as system:
        found = system.progress(key, job_run.request)
        if found.state in ("running", "partly_queued"):
            return _see_through(system, job_run, key, ports)
    if found.state == "never_started":
        return RunOutcome(state="never_started")
    return _ended(job_run, found)


def shortfall(step: Backfill, ports: Ports) -> str:
    """A green job is not a filled gap, and nothing is rebuilt on one that is still there."""
    alone = Plan(target="", steps=(step,), checks=step.until)
    for result in measure_after(alone, [None] * len(step.until), ports):
        if not result.passed:
            found = result.detail if result.after is None else f"{result.after:,.0f}"
            return f"The job succeeded, but this check did not: {result.name} ({found})."
    return ""


def _require_ready(system: Orchestrator, job_run: OrchestratorJob, ports: Ports) -> None:
    found = system.readiness(job_run.request)
    if found.obstacle:
        raise UnavailableError(found.obstacle)
    if found.busy:
        raise UnavailableError(f"{found.busy} The plan waits until it has ended.")
    if job_run.commit and found.commit and ports.differs(found.commit, job_run.commit):
        raise UnavailableError(
            f"{job_run.label} would run the project as of {found.commit[:8]}, and the plan was "
            f"rehearsed on {job_run.commit[:8]}. Deploy that first."
        )


def _see_through(
    system: Orchestrator, job_run: OrchestratorJob, key: str, ports: Ports
) -> RunOutcome:
    said: set[str] = set()
    try:
        system.queue(key, job_run.request)
        for found in _looks(system, job_run, key):
            if found.state == "running" and found.detail and found.detail not in said:
                said.add(found.detail)
                ports.output(found.detail)
            for run in found.runs:
                if (line := f"{job_run.label}: {run.id} is {run.state}") not in said:
                    said.add(line)
                    ports.output(line)
            if found.state in ("done", "failed"):
                return _ended(job_run, found).but(just_ended=True)
            with suppress(HeldError):  # a halt takes hold at the next step, as for a local dbt
                ports.pause()
        why = f"{job_run.label} has run past its `run_timeout` of {job_run.patience:g} s."
    except RefusedError as error:
        why = str(error)
    if not said:
        return RunOutcome(state="failed", detail=why)
    found = _stopped(system, job_run, key)
    if found.state == "done":  # just in time
        return _ended(job_run, found).but(just_ended=True)
    if found.state == "failed":
        return RunOutcome(state="failed", detail=f"{why} {found.detail}", just_ended=True)
    return RunOutcome(state="failed", detail=f"{why} {found.detail or _LEFT_RUNNING}")


def _stopped(system: Orchestrator, job_run: OrchestratorJob, key: str) -> JobProgress:
    """Cancels the run where the orchestrator does that, and waits until it no longer writes."""
    if not isinstance(system, Stoppable):
        return JobProgress(state="running")
    deadline = time.monotonic() + _TO_STOP
    try:
        system.stop(key, job_run.request)
        while (found := system.progress(key, job_run.request)).state == "running":
            if time.monotonic() > deadline:
                return found.but(detail="It was cancelled, but has not ended yet.")
            time.sleep(1)
    except (RefusedError, UnavailableError) as error:
        return JobProgress(state="running", detail=f"It could not be cancelled. {error}")
    return found


def _looks(system: Orchestrator, job_run: OrchestratorJob, key: str) -> Iterator[JobProgress]:
    """Until the job's patience is used up."""
    began = heard = time.monotonic()
    pause = 0.5
    while True:
        try:
            found = system.progress(key, job_run.request)
            if found.state in ("never_started", "partly_queued"):  # a request was lost on its way
                system.queue(key, job_run.request)
            heard = time.monotonic()
        except UnavailableError as error:
            # Its end should be seen as it happens, or its rows cannot be told from a later load's.
            if time.monotonic() - heard > min(_LONGEST_SILENCE, job_run.patience):
                raise
            found = JobProgress(state="running", detail=f"Still waiting. {error}")
        yield found
        if time.monotonic() - began > job_run.patience:
            return
        time.sleep(pause)
        pause = min(1.2 * pause, _LONGEST_PAUSE)


def _ended(job_run: OrchestratorJob, found: JobProgress) -> RunOutcome:
    runs = ", ".join(run.id for run in found.runs[:5])
    if found.state == "done":
        return RunOutcome(
            state="done", detail=f"{job_run.label} ran {runs}. {found.detail}".strip()
        )
    return RunOutcome(state="failed", detail=found.detail or f"See {runs} in {job_run.connection}.")
