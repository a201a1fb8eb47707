import signal

import pytest
from control.shop import BROKEN
from workers.fleet import AT_COMMIT, IN_DBT, IN_REPLACE, on_postgres, until

pytestmark = on_postgres

SQL_MOMENTS = [
    *(f"{when} run.started 1" for when in ("before", "after")),
    *(
        f"{when} step.{state} {step}"
        for step in (1, 2)
        for state in ("started", "done")
        for when in ("before", "after")
    ),
    *(f"effect {kind} 1" for kind in ("save_rows", "replace_rows")),
    *(f"{when} receipt.signed 1" for when in ("before", "after")),
]
DBT_MOMENTS = ["after step.started 3", "effect dbt_run 1", "after step.done 3"]


@pytest.mark.parametrize("moment", SQL_MOMENTS + DBT_MOMENTS)
def test_kill_9_at_a_step_boundary(fleet, trueup, moment):
    dbt = moment in DBT_MOMENTS
    trueup(f"approve {fleet.counted_plan(dbt)}")
    assert fleet.start(MOMENT=moment).wait(120) == -signal.SIGKILL
    fleet.start()
    fleet.assert_once(trueup, dbt)
    assert "Taking over from" in fleet.logs()
    trueup("undo PRP-1")
    assert fleet.shop.ids() == BROKEN


@pytest.mark.parametrize("point", [IN_REPLACE, AT_COMMIT, IN_DBT])
def test_kill_9_in_the_middle_of_a_step_with_another_worker_up(fleet, trueup, point):
    id = fleet.counted_plan(dbt=point == IN_DBT)
    fleet.start(), fleet.start()
    fleet.up(2)
    with fleet.hold(point):
        trueup(f"approve {id}")
        fleet.reached(point)
        fleet.holder().kill()
        # The dead worker's statement is still alive in the server when the other takes over.
        until(lambda: fleet.task().attempts > 1, "the takeover")
    fleet.assert_once(trueup, dbt=point == IN_DBT)


@pytest.mark.parametrize("point", [IN_REPLACE, AT_COMMIT])
def test_the_database_restarts_in_the_middle_of_a_step(fleet, trueup, postgres, point):
    id = fleet.counted_plan()
    both = fleet.start(), fleet.start()
    fleet.up(2)
    holder = fleet.hold(point)
    trueup(f"approve {id}")
    fleet.reached(point)
    postgres.restart()
    holder.close()
    fleet.assert_once(trueup)
    fleet.up(2)
    assert [worker.poll() for worker in both] == [None, None]


def test_a_dbt_run_that_died_with_the_database_is_escalated_and_not_repeated(
    fleet, trueup, postgres
):
    id = fleet.counted_plan(dbt=True)
    fleet.start()
    holder = fleet.hold(IN_DBT)
    trueup(f"approve {id}")
    fleet.reached(IN_DBT)
    postgres.restart()
    holder.close()
    assert fleet.ended().status == "failed"
    assert fleet.query("select what from shop.effects") == ["replace"]
    assert "INC-1 is open again" in trueup("inbox")["notices"][0]["text"]
    assert trueup("audit verify")["status"] == "verified"


def test_a_pending_run_survives_an_upgrade(fleet, trueup):
    trueup(f"approve {fleet.counted_plan()}")
    fleet.start(MOMENT="after step.done 1").wait(120)
    fleet.start(UPGRADED="1")
    fleet.assert_once(trueup)
    assert trueup("tasks")["workers"][0]["version"] == "99.0"
    unfinished = "select 1 from trueup_dbos.workflow_status where status != 'SUCCESS'"
    until(lambda: not fleet.query(unfinished), "the old workflow to end")
