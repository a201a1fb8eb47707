"""A server hands an undo to a worker, which must answer and not wait for `resume`."""

from control.shop import BROKEN, MENDED
from web.servers import token_for, working

from trueup.core.tasks import Call, Trigger
from trueup.store.task_queue import move, queue
from trueup.workspace import workers


def test_it_is_refused_at_once_and_works_after_a_resume(
    shop, trueup, home, served, api, monkeypatch
):
    monkeypatch.setattr(workers, "PATIENCE", 20)
    trueup(f"approve {shop.propose()} --wait")
    trueup("stop")
    with working(home), served.browser(token_for(home)) as pages:
        assert "Yes, undo" not in pages.get("/p/shop/incidents/INC-1").text
        asked, pressed = api.post("/proposals/PRP-1/undo"), pages.press("undo", id="PRP-1")
        assert asked.status_code == 409 and "trueup resume" in asked.text
        assert pressed.status_code == 409 and '/stop">Resume</a>' in pressed.text
        assert "trueup resume" in trueup("undo PRP-1", 1)["error"]
        api.post("/resume").raise_for_status()
        assert (shop.status("INC-1"), api.get("/tasks/TSK-2").json()["task"]["status"]) == (
            "resolved",
            "failed",
        )
        api.post("/proposals/PRP-1/undo").raise_for_status()
    trueup("worker --once")
    assert shop.ids() == BROKEN


def test_a_request_that_was_left_blocked_ends_and_undoes_nothing(shop, trueup, home):
    trueup(f"approve {shop.propose()} --wait")
    with home.store.transaction() as tx:
        call = Call(who=home.who, arguments={"id": "PRP-1"})
        task = queue(tx, "call", Trigger(source="request", by="x"), subject="undo", call=call)
        move(tx, task, "blocked", "Stopped.")
    trueup("worker --once")
    assert (trueup(f"tasks {task.id}")["task"]["status"], shop.ids()) == ("cancelled", MENDED)
