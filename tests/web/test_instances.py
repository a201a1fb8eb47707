"""Two servers on one PostgreSQL store, neither with warehouse credentials, and a worker apart."""

import shutil
from itertools import takewhile

from control.shop import BROKEN, MENDED
from web.servers import command, ended, events, token_for
from workers.conftest import fleet
from workers.fleet import on_postgres, until

__all__ = ["fleet"]


@on_postgres
def test_servers_without_credentials_share_sessions_events_and_a_worker(
    shop, fleet, postgres, tmp_path
):
    (shop.folder / "models/sales.sql").write_text("select * from shop.raw")
    (bare := tmp_path / "bare").mkdir()
    for name in ("dbt_project.yml", "trueup.yml"):
        shutil.copy(shop.folder / name, bare)
    token = token_for(fleet.workspace)
    alone = {"TRUEUP_TOKEN": "", "HOME": str(bare), "TRUEUP_DBT": "no-dbt-here"}
    keys = {"TRUEUP_KEYS_DIR": str(shop.folder / ".trueup/keys")}
    with (
        command(bare, tmp_path / "a.log", "serve", "--no-worker", **alone, **keys) as a,
        command(bare, tmp_path / "b.log", "serve", "--no-worker", **alone, **keys) as b,
        a.api(token) as first,
        b.api(token) as second,
        a.browser(token) as pages,
    ):
        assert a.sign_in is None
        assert "No catalog has been published" in first.get("/assets").json()["error"]
        fleet.start()
        fleet.up(1)
        explained = second.get("/assets/sales").json()
        assert [column["name"] for column in explained["columns"]] == ["id", "day", "amount"]
        assert first.post("/assets/sales/check").json()["checks"][-1]["kind"] == "monitors"
        assert pages.get(f"{b.url}/p/shop/catalog/sales").status_code == 200

        shop.offer()
        with events(second) as stream:
            assert pages.press("approve", id="PRP-1").status_code == 303
            heard = list(takewhile(lambda event: event["text"] != "resolved", stream))
        assert any(event["text"].startswith("Step 2 of 2") for event in heard)
        assert second.get("/receipts/RCP-1").json()["signature"] == "verified"
        assert shop.ids() == MENDED

        # The reader is away during an undo, comes back at the other server, and outlasts a restart.
        undo = second.post("/proposals/PRP-1/undo").json()["task"]
        assert (ended(first, undo["id"])["status"], shop.ids()) == ("succeeded", BROKEN)
        with events(first, headers={"Last-Event-ID": str(heard[-1]["number"])}) as stream:
            postgres.restart()
            until(lambda: second.post("/stop").is_success, "the store")
            heard += takewhile(lambda event: event["text"] != "halt.set", stream)
        with fleet.workspace.store.reading() as tx:
            stored = tx.events(after=heard[0]["number"] - 1)
        assert [event["number"] for event in heard] == [event.number for event in stored[:-1]]

        first.post("/resume")
        edits = first.post(f"/proposals/{shop.propose_edits()}/approve")
        assert "no checkout of yours" in edits.json()["error"]
        found = str(first.post("/connections/check").json())
        assert "warehouse" in found and postgres.password not in found
    for log in ("a.log", "b.log"):
        assert not any(s in (tmp_path / log).read_text() for s in (token, postgres.password))
