from datetime import timedelta

import pytest
from control.shop import BROKEN, MENDED, OWNER, REPLACE, SAVE, on_both

from trueup.approve import grants
from trueup.core.plans import Rehearsal
from trueup.workspace.workspace import Workspace


@on_both
def test_an_owner_approves_and_the_data_is_mended(shop, trueup):
    id, other = shop.propose(), shop.propose()
    answer = trueup(f"approve {id} --wait")
    assert answer["verdict"] == "passed"
    assert [(c["before"], c["after"]) for c in answer["receipt"]["checks"]] == [(1, 3)]
    assert shop.ids() == MENDED
    assert [shop.status(x) for x in (id, other, "INC-1")] == ["done", "superseded", "resolved"]
    assert "only a pending proposal" in trueup(f"approve {id} --wait", 1)["error"]
    assert trueup("audit verify")["ok"]


@pytest.mark.parametrize(
    ("domains", "changes", "reason"),
    [
        ({"a": {"owners": ["other@example.com"]}}, {}, "not an owner of the domain a"),
        ({"a": {"owners": [OWNER], "level": 1}}, {}, "at level 1"),
        ({"a": {"owners": [OWNER]}}, {"plan": None}, "no plan"),
        ({"a": {"owners": [OWNER]}}, {"rehearsal": None}, "not passed a rehearsal"),
        ({"a": {"owners": [OWNER]}}, {"rehearsal": Rehearsal(passed=False)}, "not passed"),
    ],
)
def test_refusals_change_nothing_and_are_audited(shop, trueup, domains, changes, reason):
    id = shop.propose(**changes)
    shop.configure(**domains)
    assert reason in trueup(f"approve {id} --wait", 1)["error"]
    assert (shop.ids(), shop.status(id)) == (BROKEN, "pending")
    assert shop.actions() == ["approve.refused"]


@on_both
def test_a_worker_runs_what_was_approved_but_not_during_a_halt(shop, trueup):
    id = shop.propose()
    assert trueup("worker --once")["runs"] == []
    assert trueup(f"approve {id}")["incident"]["status"] == "repairing"
    shop.become("other@example.com")
    trueup("stop --reason freeze")
    assert "owns no domain" in trueup("resume", 1)["error"]
    shop.become(OWNER.upper())
    assert trueup("worker --once")["runs"] == []
    assert "freeze" in trueup(f"approve {id} --wait", 1)["error"]
    assert shop.ids() == BROKEN
    trueup("resume")
    assert trueup("worker --once")["runs"][0]["receipt"]["approver"] == OWNER
    assert shop.ids() == MENDED


@pytest.mark.parametrize(
    "changes",
    [{"steps": (SAVE, REPLACE.but(where=None))}, {"checks": ()}, {"preconditions": ()}],
)
def test_a_grant_covers_only_the_plan_that_was_approved(shop, trueup, changes):
    id = shop.propose()
    trueup(f"approve {id}")
    with shop.open() as workspace, workspace.store.transaction() as tx:
        proposal = tx.proposal(id)
        tx.save_proposal(proposal.but(plan=proposal.plan.but(**changes)))
    assert "not the one that was approved" in trueup(f"approve {id} --wait", 1)["error"]
    assert shop.ids() == BROKEN


def test_a_grant_expires(shop, trueup, monkeypatch):
    monkeypatch.setattr(grants, "GRANT_LIFETIME", timedelta(0))
    id = shop.propose()
    assert "expired" in trueup(f"approve {id} --wait", 1)["error"]
    assert (shop.ids(), shop.status(id), shop.status("INC-1")) == (BROKEN, "expired", "open")


def test_a_grant_dies_with_its_approvers_ownership(shop, trueup):
    trueup(f"approve {shop.propose()}")
    shop.configure(default={"owners": ["other@example.com"]})
    assert "no longer an owner" in trueup("worker --once", 1)["errors"][0]["error"]
    assert shop.ids() == BROKEN


@pytest.mark.parametrize(
    ("move", "reason"),
    [
        (lambda shop: shop.sql("update shop.raw set amount = 9 where id = 3"), "the inputs"),
        (lambda shop: shop.sql("drop table shop.raw"), "Cannot read the inputs"),
        (lambda shop: (shop.folder / "models/sales.sql").write_text("select 1"), "the code"),
    ],
)
def test_a_moved_precondition_supersedes_the_proposal(shop, trueup, move, reason):
    id = shop.propose()
    move(shop)
    error = trueup(f"approve {id} --wait", 1)["error"]
    assert reason in error and "trueup scan" in error
    assert (shop.ids(), shop.status(id)) == (BROKEN, "superseded")


def test_a_plan_for_another_warehouse_is_refused(shop, trueup):
    id = shop.propose(plan=shop.plan(target="duckdb:other"))
    assert "made for duckdb:other" in trueup(f"approve {id} --wait", 1)["error"]


def test_a_busy_lock_or_an_absent_warehouse_does_not_spend_the_approval(
    shop, trueup, monkeypatch, tmp_path
):
    monkeypatch.setattr(Workspace, "lock_wait", 0.01)
    id = shop.propose()
    with shop.open() as workspace, workspace.lock():
        assert "lock" in trueup(f"approve {id} --wait", 3)["error"]
    moved = (tmp_path / "warehouse.duckdb").rename(tmp_path / "elsewhere")
    assert "still approved" in trueup(f"approve {id} --wait", 3)["error"]
    moved.rename(tmp_path / "warehouse.duckdb")
    shop.sql("insert into shop.raw values (5, '2026-03-03', 5)")  # a new load voids nothing
    assert trueup(f"approve {id} --wait")["verdict"] == "passed"
    assert shop.actions().count("proposal.approved") == 1


def test_rejecting_withdraws_an_unused_approval(shop, trueup):
    id = shop.propose()
    trueup(f"approve {id}")
    assert trueup(f"reject {id} --reason later")["incident"]["status"] == "open"
    assert trueup("worker --once")["runs"] == []
    assert "is rejected" in trueup(f"approve {id} --wait", 1)["error"]


def test_a_rejection_is_explained_and_can_be_taken_back(shop, trueup):
    shop.offer()
    trueup("reject PRP-1")
    assert "reconsider PRP-1" in shop.offer().notes[0]
    assert trueup("reconsider PRP-1")["proposal"]["id"] == "PRP-2"
    assert "PRP-2 has taken the place" in trueup("reconsider PRP-1", 1)["error"]
    assert [proposal.id for proposal in shop.offer().proposals] == ["PRP-2"]
    assert trueup("approve PRP-2 --wait")["verdict"] == "passed"


@pytest.mark.parametrize("mistake", ['{"domains": {}, "bogus": 1}', "domains: [\n  a: b: c"])
def test_a_mistake_in_the_settings_does_not_disable_the_halt(shop, trueup, mistake):
    (shop.folder / "trueup.yml").write_text(f"{mistake}\nstor: postgresql://db/trueup")
    assert "Nothing was halted" in trueup("stop", 2)["error"]
    (shop.folder / "trueup.yml").write_text(mistake)
    trueup("stop")
    shop.configure(default={"owners": [OWNER]})
    assert trueup("ladder")["halt"]["by"] == OWNER


def test_approving_advice_records_that_the_owner_followed_it(shop, trueup):
    id = shop.propose(kind="cleanup", plan=None, rehearsal=None)
    assert trueup(f"approve {id}")["proposal"]["status"] == "done"
    assert shop.actions() == ["proposal.done_by_owner"]
    assert "nothing to undo" in trueup(f"undo {id}", 1)["error"]
