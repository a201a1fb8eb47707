"""From `trueup privacy` to marks that real dbt reads."""

import json

import pytest
from faults.conftest import _built, shop  # noqa: F401
from web.servers import in_thread, token_for, working
from web.test_messages import told

from trueup.approve.decisions import reject
from trueup.cli import run
from trueup.features.privacy.report import last_classified
from trueup.workspace.workspace import Workspace

pytestmark = pytest.mark.stories


def test_marks_pass_the_gate_and_a_rejected_one_stays_away(shop, capsys):  # noqa: F811
    def trueup(*arguments, status=0):
        assert run([*arguments, "--project-dir", str(shop.folder), "--json"]) == status
        return json.loads(capsys.readouterr().out)

    def states():
        columns = trueup("privacy")["columns"]
        return {(c["asset"].split(".")[-1], c["column"]): c["state"] for c in columns}

    (shop.folder / "models/marts/audience.sql").write_text(
        "select lower(email) as login, md5(email) as match_key, length(email) as size\n"
        "from {{ source('shop', 'customers') }}\n"
    )
    shop.commit("Add an audience")
    mine = [("customers", "email"), ("audience", "login"), ("audience", "match_key")]
    before = states()
    assert {before[one] for one in mine} == {"new"} and ("audience", "size") not in before
    assert "matches no asset" in trueup("privacy", "nothing", status=2)["error"]
    wrong = trueup("privacy", "--propose", "--column", "logn", status=2)
    assert "login" in wrong["error"]

    (hashed,) = trueup("privacy", "audience", "--propose", "--column", "match_key")["proposals"]
    assert "pii: pseudonymous_email" in hashed["diff"] and not shop.git("status", "--porcelain")
    assert hashed["id"] in trueup("privacy", "audience", "--propose")["notes"][-1]
    with Workspace(shop.folder) as workspace:
        reject(workspace, hashed["id"])
    for proposal in trueup("privacy", "--propose")["proposals"]:
        assert "match_key" not in proposal["diff"]
        trueup("approve", proposal["id"], "--wait")

    with Workspace(shop.folder) as workspace, in_thread(workspace) as server:
        with server.browser(token_for(workspace)) as pages:
            page = pages.get("/p/webshop/steward/privacy").text
            with working(workspace):
                tone, text = told(pages, "propose_classifications", project="webshop")
        assert tone == "wary" and text.startswith("Nothing was proposed.")
        assert "pseudonymous email" in page and ">marked<" in page and ">new<" not in page
        assert workspace.graph.resolve("audience").sensitive_columns == ("login",)
        assert workspace.graph.resolve("shop.customers").sensitive_columns == ("email",)
    assert [states()[one] for one in mine] == ["marked", "marked", "rejected"]
    assert trueup("privacy", "--propose")["proposals"] == []
    (again,) = trueup("privacy", "--propose", "--again")["proposals"]
    assert "match_key" in again["diff"]

    trueup("reject", again["id"])
    offered = trueup("reconsider", again["id"])["proposal"]["id"]
    assert states()[mine[2]] == "proposed"
    trueup("approve", offered, "--wait")
    assert states()[mine[2]] == "marked"
    trueup("undo", offered, "--wait")
    for _ in range(2):  # also after a run that leaves its table out
        with Workspace(shop.folder) as workspace:
            (stored,) = (c for c in last_classified(workspace).columns if c.column == "match_key")
        assert stored.state == "new"
        assert trueup("privacy", "shop.customers")["columns"]
    assert trueup("privacy", "--propose", "--without", "match_key")["proposals"] == []
