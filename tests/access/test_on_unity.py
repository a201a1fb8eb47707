"""A DuckDB project stands for the lakehouse: its relations have three parts too."""

from datetime import timedelta

import pytest
from access.firm import Firm
from access.unity import Unity
from stack.double import SECRET

from trueup.core.base import utc_now
from trueup.core.plans import Proposal
from trueup.features.table_access import leases
from trueup.features.table_access.leases import Lease
from trueup.features.table_access.steps import GiveAccess
from trueup.features.table_access.types import Ask, Right

pytestmark = pytest.mark.stories
ANA = "ana@example.com"


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("firm")
    return Firm(folder).build({"type": "duckdb", "path": str(folder / "lake.duckdb")})


@pytest.fixture
def firm(built):
    built.reset()
    built.configure()
    return built


@pytest.fixture(params=["databricks", "open_source"])
def unity(request, firm, monkeypatch):
    monkeypatch.setenv("UNITY_TOKEN", SECRET)
    with Unity(request.param) as double:
        settings = {"url": double.url, "token_env": "UNITY_TOKEN", "edition": request.param}
        firm.configure(apply=True, unity_catalog=settings)
        yield double


def test_overlapping_requests_outlast_a_lost_answer_and_a_dropped_table(unity, trueup, clock):
    unity.granted["lake", "someone"].add(unity.spelt("USE CATALOG"))
    unity.granted["lake", ANA].add(unity.spelt("USE CATALOG"))
    trueup(f"access request {ANA} invoices --for 1h --reason x")
    unity.loses_an_answer = True
    trueup("approve PRP-1 --wait", 3)
    trueup("approve PRP-1 --wait")
    trueup.give(f"{ANA} payouts regions --for 2h")
    assert len(unity.held(ANA)) == 5
    clock(hours=1)
    trueup("worker --once")
    assert unity.held(ANA) == {"lake", "lake.firm", "lake.firm.payouts", "lake.firm.regions"}
    unity.dropped.add("lake.firm.regions")
    del unity.granted["lake.firm.regions", ANA]
    clock(hours=1)
    trueup("worker --once")
    assert (unity.held(ANA), {*trueup.states().values()}) == ({"lake"}, {"ended"})


@pytest.mark.parametrize("unity", ["databricks"], indirect=True)
def test_what_an_owner_grants_by_hand_is_read_back(unity, firm, trueup):
    firm.configure(unity_catalog={"url": unity.url, "token_env": "UNITY_TOKEN"})
    trueup.give(f"{ANA} invoices")
    assert trueup.states() == {"PRP-1": "awaiting_grant"}
    given = {"lake": "USE CATALOG", "lake.firm": "USE SCHEMA", "lake.firm.invoices": "SELECT"}
    for place, privilege in given.items():
        unity.granted[place, ANA].add(unity.spelt(privilege))
    assert trueup.states() == {"PRP-1": "active"}
    trueup("access revoke PRP-1")
    assert trueup.states() == {"PRP-1": "overdue"}
    unity.granted.clear()
    assert trueup.states() == {"PRP-1": "ended"}


def test_by_hand_an_engine_whose_grants_are_not_read_is_never_said_to_have_them(firm, trueup):
    firm.reset()
    firm.configure()
    names = dict.fromkeys(("lease", "target", "principal"), "x")
    right = Right(on="table", path=("d", "s", "t"))
    step = GiveAccess(
        **names,
        engine="snowflake",
        by_hand=True,
        assets=(),
        ask=Ask(principal="x", wanted=(), duration="1d"),
        rights=(right,),
        granting=("GRANT",),
        revoking=("REVOKE",),
    )
    with firm.open() as workspace, workspace.store.transaction() as tx:
        id = tx.save_proposal(Proposal(kind="request", title="", status="done")).id
        times = {"started_at": utc_now(), "expires_at": utc_now() + timedelta(days=1)}
        leases.save(tx, lease := Lease(proposal=id, step=step, added=(right,), **times))
    assert trueup.states() == {id: "grant_unverified"}
    with firm.open() as workspace, workspace.store.transaction() as tx:
        leases.save(tx, lease.but(ended_at=utc_now()))
    [entry] = trueup("access list")["requests"]
    assert entry["state"] == "revoke_unverified" and entry["to_run"][0].startswith("REVOKE SELECT")


@pytest.mark.parametrize("unity", ["databricks"], indirect=True)
def test_half_a_grant_is_taken_back_and_a_failed_revocation_tried_again(unity, firm, trueup, clock):
    unity.forbidden.add("lake.firm.invoices")
    trueup(f"access request {ANA} invoices --reason x")
    assert "403" in str(trueup("approve PRP-1 --wait", 1))
    unity.forbidden.add("lake")
    trueup("worker --once", 1)
    assert (unity.held(ANA), trueup.states()) == ({"lake"}, {"PRP-1": "overdue"})
    with firm.open() as workspace, workspace.store.reading() as tx:
        assert any("remove USE_CATALOG" in notice.text for notice in tx.open_notices())
    unity.forbidden.clear()
    assert not trueup("worker --once")["runs"]
    clock(hours=1)
    trueup("worker --once")
    assert not unity.held(ANA)


@pytest.mark.parametrize("unity", ["databricks"], indirect=True)
def test_privileges_come_down_from_catalogs_and_groups(unity, trueup):
    unity.granted["lake", "account users"].add("USE_CATALOG")
    unity.granted["lake.firm", "analysts"].add("SELECT")
    found = trueup("access check staff regions")
    assert found["heirs"] == ["analysts", "bo@example.com"]
    assert found["granting"][0] == "GRANT USE SCHEMA ON SCHEMA `lake`.`firm` TO `staff`;"
    assert ("model.firm.people", "email") in {(s["asset"], s["column"]) for s in found["sensitive"]}
    unity.granted["lake", "staff"].add("ALL_PRIVILEGES")
    [effect] = trueup("access check bo@example.com people")["effects"]
    assert effect["through"] == ["analysts (SELECT on lake.firm)"]
    assert "whole asset" in trueup(f"access check {ANA} people -c id", 2)["error"]
    [other] = trueup(f"access check {ANA} people")["alternatives"]
    assert other["ask"]["wanted"] == [{"asset": "model.firm.regions", "columns": []}]


@pytest.mark.parametrize("unity", ["databricks"], indirect=True)
def test_a_group_of_the_account_need_not_be_in_the_workspace(unity, trueup):
    assert trueup("access check auditors regions")["heirs"] == [ANA, "cy@example.com"]
    unity.forbidden.add("account")
    assert "only this workspace's" in trueup("access check auditors regions", 2)["error"]
    assert "only this workspace's" in str(trueup(f"access check {ANA} regions")["notes"])


def test_an_engine_without_privileges_still_shows_what_is_sensitive(trueup):
    assert [s["column"] for s in trueup("access check ana people")["sensitive"]] == [
        "email",
        "band",
    ]
    assert "has no GRANT" in trueup("access request ana people --reason x", 1)["error"]
