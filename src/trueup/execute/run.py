"""Running a plan step by step, from its start or from wherever its journal ends."""

from collections.abc import Callable

from trueup.core.base import digest, utc_now
from trueup.core.errors import BudgetError, DbtError, QueryError, StaleError
from trueup.core.interfaces import RunOutcome
from trueup.core.outside_steps import OutsideStep
from trueup.core.plans import (
    Backfill,
    DbtRun,
    OrchestratorJob,
    Plan,
    Precondition,
    ReplaceRows,
    SaveRows,
    Step,
    rows_digest,
)
from trueup.core.records import Execution, StepRecord, Verdict
from trueup.core.step_descriptions import describe
from trueup.execute import (
    backup_tables,
    files,
    orchestrated_steps,
    outside_steps,
    replace_rows,
    statements,
    steps,
    verdict,
)
from trueup.execute.ports import Ports
from trueup.execute.preconditions import require_idle, require_unmoved
from trueup.execute.replace_rows import MovedError, Pins

_FOUND_DONE = "Found done after an interruption."


class Run:
    """`journal` must have stored the execution when it returns. `boundary` may raise to pause.

    An error that leaves a step's outcome unknown, such as a lost connection, passes through. The
    journal then still says `started`, and the next run reconciles that step.
    """

    def __init__(
        self,
        plan: Plan,
        execution: Execution,
        ports: Ports,
        journal: Callable[[Execution], None],
        boundary: Callable[[], None],
    ) -> None:
        self._plan = plan
        self._execution = execution
        self._ports = ports
        self._journal = journal
        self._boundary = boundary

    def to_the_end(self, resumed: bool) -> Verdict:
        try:
            if resumed:
                self._pick_up()
            while self._finished < len(self._plan.steps) and not self._failure:
                self._boundary()
                self._take(self._finished)
        except (StaleError, BudgetError, QueryError) as error:
            return self._measured().but(outcome="inconclusive", reason=f"Stopped part-way. {error}")
        if failure := self._failure:
            reason = f"{failure.summary} failed: {failure.detail}"
            return self._measured().but(outcome="failed", reason=reason)
        return self._measured()

    @property
    def _finished(self) -> int:
        return sum(record.state == "done" for record in self._execution.journal)

    @property
    def _failure(self) -> StepRecord | None:
        return next((r for r in self._execution.journal if r.state == "failed"), None)

    def _measured(self) -> Verdict:
        return verdict.judge(verdict.measure_after(self._plan, self._execution.before, self._ports))

    def _key(self, index: int) -> str:
        # A store that is started afresh numbers its executions from 1 again.
        unique = digest([self._plan.digest, self._execution.started_at.timestamp()])
        return f"{self._execution.id}-{index + 1}-{unique[:12]}"

    def _job_run(self, index: int) -> OrchestratorJob | None:
        found = orchestrated_steps.orchestrator_job_of(self._plan.steps[index])
        return found and found.but(request=found.request.but(not_before=self._execution.started_at))

    def _take(self, index: int) -> None:
        step, left = self._plan.steps[index], self._left(index)
        if isinstance(step, DbtRun | Backfill):
            require_unmoved(self._plan, list(left.values()), self._ports)
        interrupted = index < len(self._execution.journal)
        record = self._start(index)
        if isinstance(step, OutsideStep):
            state, detail = outside_steps.take(step, self._ports, interrupted)
            self._note(index, record.but(state=state, detail=detail))
            return
        if job_run := self._job_run(index):
            self._end_run(
                index, record, orchestrated_steps.carry_out(job_run, self._key(index), self._ports)
            )
            return
        found, guards = record.found or "", []
        if isinstance(step, ReplaceRows):
            guards = replace_rows.guards(self._plan, step, found, self._ports)
        try:
            pins = steps.perform(step, self._ports, self._key(index), guards, left)
        except MovedError as error:
            assert isinstance(step, ReplaceRows)
            pins = replace_rows.already_replaced(step, found, left, self._ports)
            if pins is None:
                self._note(index, record.but(state="failed", detail=f"Not run. {error}"))
                raise StaleError(f"{error} {record.summary} was not run, to keep that.") from None
            self._end(index, record.but(state="done", detail="Found done already."), pins)
        except (QueryError, BudgetError, DbtError, StaleError, OSError) as error:
            if isinstance(error, OSError) and not isinstance(step, files.FileStep):
                raise  # such as a closed terminal, which says nothing of a dbt that is running
            # A failed dbt run may have written some of its models; other steps are all or nothing.
            record = record.but(state="failed", detail=str(error))
            self._end(index, record, None if isinstance(step, DbtRun) else left)
        else:
            self._end(index, record.but(state="done"), pins)

    def _start(self, index: int) -> StepRecord:
        # A second try keeps what the first one found, as that one may yet commit.
        tried = self._execution.journal[index:]
        step, info = self._plan.steps[index], describe(self._plan)[index]
        found = tried[0].found if tried else steps.starting_point(step, self._ports)
        record = StepRecord(
            **info.model_dump(exclude={"operations"}), state="started", at=utc_now(), found=found
        )
        self._note(index, record)
        return record

    def _pick_up(self) -> None:
        plan, index = self._plan, self._finished
        for position in range(len(self._execution.journal)):
            self._tidy(position)
        if self._failure or index == len(plan.steps) or not plan.needs_warehouse:
            return
        if index < len(self._execution.journal):
            self._reconcile(index)
        if self._failure or self._finished == len(plan.steps):
            return
        require_idle(plan, self._ports)
        # Once the plan has written, its own work has moved what it expected of the data.
        untouched = all(isinstance(step, SaveRows) for step in plan.steps[: self._finished])
        expected = [c for c in plan.preconditions if untouched or c.kind == "code"]
        require_unmoved(plan, [*expected, *self._execution.left.values()], self._ports)

    def _reconcile(self, index: int) -> None:
        """Ends an interrupted step, unless it is safe to take again."""
        step, record = self._plan.steps[index], self._execution.journal[index]
        if isinstance(step, DbtRun | Backfill):
            self._reconcile_run(index, record)
            return
        require_idle(self._plan, self._ports)  # its commit may still be on the way
        done, found = record.but(state="done", detail=_FOUND_DONE), record.found or ""
        if isinstance(step, SaveRows) and backup_tables.is_saved(step, self._ports):
            self._end(index, done)
        elif (
            isinstance(step, ReplaceRows)
            and replace_rows.about_to_replace(step, self._ports) != found
        ):
            pins = replace_rows.already_replaced(step, found, self._left(index), self._ports)
            if pins is None:
                self._judge_by_checks(index, record)
            else:
                self._end(index, done, pins)

    def _reconcile_run(self, index: int, record: StepRecord) -> None:
        key, ports = self._key(index), self._ports
        if job_run := self._job_run(index):
            outcome = orchestrated_steps.outcome(job_run, key, ports)
        else:
            outcome = ports.runner().outcome(key, record.found or "", ports.output)
        if outcome.state == "unknown":
            # It commits model by model and runs hooks, so a repeat could do harm.
            require_idle(self._plan, self._ports)
            self._judge_by_checks(index, record, outcome.detail)
        elif outcome.state != "never_started":
            self._end_run(index, record, outcome)

    def _end_run(self, index: int, record: StepRecord, outcome: RunOutcome) -> None:
        step = self._plan.steps[index]
        ended = record.but(state=outcome.state, detail=outcome.detail or _FOUND_DONE)
        done = outcome.state == "done"
        if (
            done
            and isinstance(step, Backfill)
            and (short := orchestrated_steps.shortfall(step, self._ports))
        ):
            ended = ended.but(state="failed", detail=short)
        self._end(index, ended, only_unmoved=not outcome.just_ended)

    def _judge_by_checks(self, index: int, record: StepRecord, why: str = "") -> None:
        last = index == len(self._plan.steps) - 1
        if not (last and self._measured().outcome == "passed"):
            raise StaleError(
                f"{record.summary} was interrupted, and what it did cannot be told, "
                f"so it was not repeated. {why}".strip()
            )
        detail = "Interrupted, but the checks show its effect."
        self._end(index, record.but(state="done", detail=detail), only_unmoved=True)

    def _left(self, index: int) -> Pins:
        """The saved rows that this step writes to, as the plan last left them."""
        pins = {}
        for position, save in enumerate(self._plan.steps[:index]):
            if isinstance(save, SaveRows) and steps.writes_to(self._plan.steps[index], save):
                if position not in self._execution.left:
                    raise StaleError(
                        f"A load into {save.relation} since it was saved cannot be ruled out, so "
                        "it was not written to. Run `trueup scan` for a fresh proposal."
                    )
                pins[position] = self._execution.left[position]
        return pins

    def _end(
        self, index: int, record: StepRecord, pins: Pins | None = None, only_unmoved: bool = False
    ) -> None:
        """Journals the outcome with the saved rows as the step left them: `pins`, or as read now.

        `only_unmoved` is for a step that ended at an unknown time. Rows that have moved may then
        include a later load, which an undo must never erase, so they lose their pin.
        """
        step, before = self._plan.steps[index], self._left(index)
        saved, wanted = dict(self._execution.saved), set(before)
        try:
            if isinstance(step, SaveRows) and record.state == "done":
                wanted = {index}
                saved[index], rows = self._pin_backup(step)
                pins = {index: rows}
            elif pins is None:
                now = {at: self._read_again(pin) for at, pin in before.items()}
                pins = {
                    at: pin
                    for at, pin in now.items()
                    if pin == before[at] or not (only_unmoved or self._has_foreign_rows(step, at))
                }
        except (QueryError, BudgetError) as error:
            pins = {}  # the step still happened
            record = record.but(detail=f"{record.detail} Cannot read its rows: {error}".strip())
        if wanted - set(pins):
            undo = "cannot be undone: a later load cannot be ruled out"
            record = record.but(reversible=False, undo=undo)
        others = {at: pin for at, pin in self._execution.left.items() if at not in wanted}
        self._execution = self._execution.but(saved=saved, left={**others, **pins})
        self._note(index, record)
        self._tidy(index)

    def _has_foreign_rows(self, step: Step, save: int) -> bool:
        """Asked after the rows are pinned, so that a load is seen by this or by the pin."""
        saved = self._plan.steps[save]
        assert isinstance(saved, SaveRows)
        if not (isinstance(step, DbtRun) and (sql := step.foreign_rows.get(saved.asset))):
            return False
        with self._ports.reader() as warehouse:
            return bool(warehouse.rows(sql)[0][0])

    def _pin_backup(self, step: SaveRows) -> tuple[Precondition, Precondition]:
        """The copy, and the rows that it was made of."""
        with self._ports.reader() as warehouse:
            sql = statements.fingerprint_of(step.backup, None, warehouse)
            source = statements.fingerprint_of(step.relation, step.where, warehouse)
        subject = f"the backup {step.backup}"
        copy = self._read_again(Precondition(kind="rows", subject=subject, sql=sql, expected=""))
        return copy, copy.but(subject=f"the rows of {step.relation} ({step.scope})", sql=source)

    def _read_again(self, pin: Precondition) -> Precondition:
        with self._ports.reader() as warehouse:
            return pin.but(expected=rows_digest(warehouse.rows(str(pin.sql))))

    def _tidy(self, index: int) -> None:
        step, ended = self._plan.steps[index], self._execution.journal[index].state != "started"
        if ended and isinstance(step, DbtRun) and not step.through:
            self._ports.runner().forget(self._key(index))

    def _note(self, index: int, record: StepRecord) -> None:
        journal = (*self._execution.journal[:index], record.but(at=utc_now()))
        self._execution = self._execution.but(journal=journal)
        self._journal(self._execution)
