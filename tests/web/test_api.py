import re
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from pathlib import Path

import httpx
import pytest
from control.shop import ASSET, MENDED, on_both
from web.servers import events, in_thread, token_for

from trueup import Client, TrueupError
from trueup.operations import all_operations
from trueup.web import guard, live
from trueup.workspace.workspace import Workspace


def test_only_health_and_the_description_are_open(served):
    with httpx.Client(base_url=served.url) as anybody:
        assert anybody.get("/healthz").json() == {"status": "ok"}
        paths = anybody.get("/openapi.json").json()["paths"]
        assert paths.keys() >= {f"/api/v1{one.path}" for one in all_operations().values()}
        for path in ("/api/v1/incidents", "/api/v1/nothing", "/mcp", "/metrics"):
            for headers in ({}, {"Authorization": "Bearer wrong"}):
                answer = anybody.get(path, headers=headers)
                assert (answer.status_code, answer.headers["www-authenticate"]) == (401, "Bearer")
    with served.browser() as signed_in:
        assert signed_in.get("/api/v1/incidents").status_code == 401  # a cookie is no token


@on_both
def test_an_approval_becomes_a_task_and_then_a_receipt(shop, trueup, api):
    shop.offer()
    [incident] = api.get("/incidents").json()["incidents"]
    assert [incident] == trueup("incidents")["incidents"]
    assert api.post("/proposals/PRP-1/approve", json={"digest": "0" * 12}).status_code == 409
    digest = incident["proposals"][0]["digest"]
    task = api.post("/proposals/PRP-1/approve", json={"digest": digest}).json()["task"]
    trueup("worker --once")
    assert api.get(f"/tasks/{task['id']}").json()["task"]["status"] == "succeeded"
    assert (api.get("/receipts/RCP-1").json()["signature"], shop.ids()) == ("verified", MENDED)
    assert api.post("/audit/verify").json()["status"] == "verified"
    timeline = api.get("/incidents/INC-1/timeline").json()["timeline"]
    assert [moment["text"] for moment in timeline][-2:] == ["PRP-1 passed", "Incident resolved"]
    assert "no worker is up" in api.post("/proposals/PRP-1/undo").json()["error"]


def test_the_manual_names_every_route_and_tool():
    page = (Path(__file__).parents[2] / "docs/api.md").read_text()
    routes, tools = page.split("\n## MCP\n")
    for one in all_operations().values():
        assert re.search(rf"[` ]{re.escape(one.path)}`", routes), one.path
        assert (f"`{one.name}`" in tools) == one.tool, one.name


def test_the_published_catalog_is_traced_without_what_compiling_put_in(home, api):
    with home.store.reading() as tx:
        assert "pepper" not in str(tx.recall("catalog"))
    traced = api.get("/assets/sales/lineage", params={"column": "id"}).json()
    assert (traced["columns"], traced["table_lineage_only"]) == (["id"], {})


def test_pages_neither_skip_nor_repeat_while_incidents_arrive(shop, api):
    def one_more():
        api.post(f"/incidents/{shop.offer().id}/dismiss").raise_for_status()

    for _ in range(5):
        one_more()
    seen, query = [], {"status": "closed", "asset": "sales", "limit": 2}
    while query.get("cursor", True):
        page = api.get("/incidents", params=query).json()
        seen += [incident["id"] for incident in page["incidents"]]
        query["cursor"] = page["next_cursor"]
        one_more()
    assert seen == [f"INC-{n}" for n in (5, 4, 3, 2, 1)]


def test_mistakes_and_limits_get_a_status_and_a_next_step(shop, api):
    for method, path, options, status, says in (
        ("GET", "/assets/sale", {}, 404, "Did you mean sales"),
        ("GET", "/incidents/INC-9", {}, 404, "no incident INC-9"),
        ("GET", "/incidents?limit=0", {}, 422, "limit"),
        ("GET", "/root-cause", {}, 422, "give `incident` or `asset`"),
        ("GET", f"/assets?query={'a' * 5000}", {}, 414, "4,000"),
        ("POST", "/stop", {"json": {"raeson": ""}}, 422, "raeson"),
        ("POST", "/stop", {"data": {"reason": "a form"}}, 422, "application/json"),
        ("POST", "/stop", {"content": b" " * 2_000_001}, 413, "2,000,000 bytes"),
        ("POST", "/stop", {"content": iter([b" " * 1_500_000] * 2)}, 413, "2,000,000 bytes"),
        (
            "POST",
            "/stop",
            {"headers": {"Origin": "https://elsewhere.example"}},
            403,
            "another site",
        ),
    ):
        answer = api.request(method, path, **options)
        assert (answer.status_code, says in answer.json()["error"]) == (status, True), answer.text
    (shop.folder / "trueup.yml").write_text("domains: [")
    assert api.get("/inbox").status_code == 503
    assert api.post("/stop").json()["halt"]


def test_a_flood_is_slowed_and_other_tokens_are_not(served, home, monkeypatch):
    monkeypatch.setattr(guard, "RATE", 0)
    monkeypatch.setattr(guard, "BURST", 3)
    for _ in range(2):
        with served.api(token_for(home)) as client:
            answers = [client.get("/tasks") for _ in range(4)]
        assert [answer.status_code for answer in answers] == [200, 200, 200, 429]
        assert answers[-1].headers["retry-after"] == "1"


@on_both
def test_metric_posts_from_many_flows_are_all_kept(served, home):
    client = Client(served.url, token=token_for(home, scopes=["metrics"]))

    def post(hour):
        client.post_metric("sent", hour, asset="sales", time=f"2026-03-01T{hour:02}:00Z")

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(post, range(24)))
    with home.store.reading() as tx:
        assert [(p.asset, p.value) for p in tx.metrics()] == [(ASSET, n) for n in range(24)]
    with pytest.raises(TrueupError, match="Did you mean sales"):
        client.post_metric("sent", 1, asset="sale")
    with served.api(token_for(home, scopes=["metrics"])) as blind:
        assert [blind.get(path).status_code for path in ("/incidents", "/events")] == [403, 403]


def test_a_stream_resumes_where_it_broke_off_and_ends_with_its_token(shop, api, monkeypatch):
    monkeypatch.setattr(live, "_RECHECK", 0.2)
    with events(api) as stream:
        shop.offer()
        first = next(stream)
    api.post("/proposals/PRP-1/reject")
    with events(api, headers={"Last-Event-ID": str(first["number"])}) as stream:
        later = list(islice(stream, 4))
        api.post("/tokens/TOK-1/revoke")
        assert len(list(stream)) <= 1
    assert [event["number"] - first["number"] for event in later] == [1, 2, 3, 4]
    assert [e["text"] for e in later if e["kind"] == "incident"] == ["awaiting_approval", "open"]


def test_the_log_and_the_metrics_tell_of_requests_and_hold_no_secret(shop, served, api, caplog):
    caplog.set_level("INFO", "trueup")
    shop.offer()
    httpx.get(served.sign_in)
    api.get("/incidents/INC-1")
    text = api.get(f"{served.url}/metrics").text
    assert 'trueup_incidents{project="shop",status="awaiting_approval"} 1.0' in text
    assert "/incidents/{id}" in text and "INC-1" not in text
    lines = [record.fields for record in caplog.records if record.name == "trueup"]
    assert [(line["path"], line["actor"]) for line in lines][:2] == [
        ("/login", None),
        ("/api/v1/incidents/INC-1", "owner@example.com"),
    ]
    assert "trueup_" not in str(lines) and "code=" not in str(lines)


def test_a_token_sees_its_own_project_alone(shop, home, tmp_path):
    shop.offer()
    (other := tmp_path / "other").mkdir()
    (other / "dbt_project.yml").write_text("name: other")
    (other / "trueup.yml").write_text("domains: {all: {owners: [owner@example.com]}}")
    with Workspace(other) as second, in_thread(home, second) as server:
        token = token_for(second)
        with server.api(token) as client, server.browser(token) as pages:
            assert client.get("/incidents").json()["incidents"] == []
            assert pages.get("/p/shop/incidents/INC-1").status_code == 404
            assert pages.get("/p/other/incidents").status_code == 200
