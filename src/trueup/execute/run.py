"""Running a plan step by step, from its start or from wherever its journal ends."""

from collections.abc import Callable
from typing import Any

from trueup.domain.base import utc_now
from trueup.domain.errors import BudgetError, DbtError, QueryError, StaleError
from trueup.domain.plans import DbtRun, Plan, SaveRows
from trueup.domain.records import Execution, StepRecord, Verdict
from trueup.execute import checks, steps
from trueup.execute.ports import Ports
from trueup.execute.preconditions import edits_only, require_unmoved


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
        return checks.judge(checks.measure_after(self._plan, self._execution.before, self._ports))

    def _take(self, index: int) -> None:
        step = self._plan.steps[index]
        found = steps.about_to_replace(step, self._ports)
        record = StepRecord(summary=steps.summary(step), state="started", at=utc_now(), found=found)
        self._note(index, record)
        try:
            steps.perform(step, self._ports)
            record = record.but(state="done")
        except (QueryError, BudgetError, DbtError, StaleError, OSError) as error:
            record = record.but(state="failed", detail=str(error))
        # A failed dbt run may have written some of its models; any other step is all or nothing.
        wrote = record.state == "done" or isinstance(step, DbtRun)
        self._note(index, record, **(self._pins(index) if wrote else {}))

    def _pick_up(self) -> None:
        plan, index = self._plan, self._finished
        if self._failure or index == len(plan.steps):
            return
        if index < len(self._execution.journal):
            self._reconcile(index)
        if self._finished == len(plan.steps) or edits_only(plan):
            return
        # Once the plan has written, its own work has moved what it expected of the data.
        untouched = all(isinstance(step, SaveRows) for step in plan.steps[: self._finished])
        expected = [c for c in plan.preconditions if untouched or c.kind == "code"]
        require_unmoved(plan, [*expected, *self._execution.left.values()], self._ports)

    def _reconcile(self, index: int) -> None:
        step, record = self._plan.steps[index], self._execution.journal[index]
        outcome = steps.reconcile(step, record.found, self._ports)
        if outcome == "done":
            done = record.but(state="done", detail="Found done after an interruption.")
            self._note(index, done, **self._pins(index))
        elif outcome == "unknown":
            last = index == len(self._plan.steps) - 1
            if not (last and self._measured().outcome == "passed"):
                raise StaleError(
                    f"{record.summary} was interrupted, and what it did cannot be told, "
                    "so it was not repeated."
                )
            # Not pinned: the rows may include a later load, which an undo must never erase.
            detail = "Interrupted, but the checks show its effect."
            self._note(index, record.but(state="done", detail=detail))

    def _pins(self, index: int) -> dict[str, Any]:
        """Fingerprints of the saved rows that this step concerns, as it leaves them."""
        step = self._plan.steps[index]
        saved, left = dict(self._execution.saved), dict(self._execution.left)
        for position, save in enumerate(self._plan.steps[: index + 1]):
            if not isinstance(save, SaveRows):
                continue
            if position != index and not steps.writes_to(step, save):
                continue
            rows = f"the rows of {save.relation} ({save.scope})"
            try:
                with self._ports.reader() as warehouse:
                    if position != index:
                        left[position] = steps.pin(save.relation, save.where, rows, warehouse)
                        continue
                    copy = steps.pin(save.backup, None, f"the backup {save.backup}", warehouse)
                    sql = steps.fingerprint_sql(save.relation, save.where, warehouse.dialect)
                    saved[position], left[position] = copy, copy.but(subject=rows, sql=sql)
            except (QueryError, BudgetError):
                left.pop(position, None)  # the step still happened; undo will say why it cannot
        return {"saved": saved, "left": left}

    def _note(self, index: int, record: StepRecord, **pins: Any) -> None:
        journal = (*self._execution.journal[:index], record.but(at=utc_now()))
        self._execution = self._execution.but(journal=journal, **pins)
        self._journal(self._execution)
