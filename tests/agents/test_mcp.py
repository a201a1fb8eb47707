"""The official MCP client, over stdio and over HTTP, on a real project with a real fault."""

import json
import os
from contextlib import asynccontextmanager
from datetime import UTC, datetime, timedelta

import anyio
import httpx2
import pytest
from faults.shop import Shop
from faults.test_runs import AFTERNOON, SALES, build_without
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client
from web.servers import command, token_for

from trueup.tasks.attempt import scan_here
from trueup.workspace.workers import workers
from trueup.workspace.workspace import Workspace

pytestmark = [pytest.mark.api, pytest.mark.xdist_group("mcp")]

NOW = datetime(2026, 5, 20, 6, tzinfo=UTC)
READ = (
    *("explain_table", "trace_cross_platform_lineage", "blast_radius_analysis"),
    *("run_quality_check", "get_quality_score", "get_root_cause", "get_incident_history"),
    "explain_number",
)


@pytest.fixture(scope="module")
def broken(tmp_path_factory):
    shop = Shop.create(tmp_path_factory.mktemp("mcp") / "shop")
    build_without(shop, AFTERNOON)
    with Workspace(shop.folder) as workspace:
        scan_here(workspace, NOW)
    return shop


@pytest.fixture(scope="module", params=["stdio", "http"])
def call(request, broken):
    """Calls a tool, and gives its typed answer, which the client has checked, or its error."""

    @asynccontextmanager
    async def over_http(url, token):
        async with (
            httpx2.AsyncClient(headers={"Authorization": f"Bearer {token}"}, timeout=150) as http,
            Client(streamable_http_client(f"{url}/mcp", http_client=http)) as client,
        ):
            yield client

    def calling(connection):
        with (
            anyio.from_thread.start_blocking_portal() as portal,
            portal.wrap_async_context_manager(connection) as client,
        ):

            def call(name, **arguments):
                answer = portal.call(client.call_tool, name, arguments)
                if answer.is_error:
                    return answer.content[0].text
                assert json.loads(answer.content[0].text) == answer.structured_content
                return answer.structured_content

            call.listed = lambda: {t.name: t for t in portal.call(client.list_tools).tools}
            call.tools = call.listed()
            yield call

    if request.param == "stdio":  # with the older handshake, which editors still use
        start = {
            "command": "trueup",
            "args": ["mcp"],
            "cwd": broken.folder,
            "env": dict(os.environ),
        }
        yield from calling(Client(StdioServerParameters(**start), mode="legacy"))
        return
    with Workspace(broken.folder) as workspace:
        token = token_for(workspace, role="admin")  # which is still only an agent here
    (broken.folder / "trueup.yml").write_text(
        (broken.folder / "trueup.yml").read_text() + "scan: {schedule: off}\n"
    )
    with command(broken.folder, broken.folder.parent / "log", "serve") as server:
        with Workspace(broken.folder) as workspace:
            assert workers(workspace)  # from the server's first answer on
        yield from calling(over_http(server.url, token))


def test_the_tools_say_truly_which_of_them_write(call):
    reads = {name for name, tool in call.tools.items() if tool.annotations.read_only_hint}
    assert reads >= {*READ, "search_catalog"}
    assert call.tools.keys() - reads == {
        "monitor_metrics",
        "propose_fix",
        "propose_fact",
        "check_access",
        "request_access",
        "propose_description",
        "classify_columns",
        "propose_classifications",
    }
    assert "No tool decides" in call("approve", id="PRP-1")


def test_a_tool_is_listed_once_the_project_can_use_it(call, broken):
    file = broken.folder / "trueup.yml"
    settings = file.read_text()
    file.write_text(settings + "spend: {days: 7}\n")
    try:
        assert call.listed().keys() - call.tools.keys() == {"get_spend", "propose_savings"}
    finally:
        file.write_text(settings)
    assert not any(name.startswith("datahub_") for name in call.tools)


def test_an_agent_proposes_a_description_and_writes_nothing(call, broken, request):
    text = f"Net of tax by {request.node.callspec.id}"  # both transports share one store
    asked = call("propose_description", entity="sales", column="euros", text=text)
    assert isinstance(asked, dict), asked
    assert asked["status"] == "pending" and f"description: {text}" in asked["diff"]
    assert not broken.git("status", "--porcelain")
    assert "has no `datahub`" in call("datahub_search", query="sales")


def test_an_agent_finds_the_cause_and_what_it_reaches(call):
    assert call("search_catalog", query="SALES")["assets"][0]["asset"] == SALES
    explained = call("explain_table", assetId="sales", customerId="ignored")
    assert explained["open_incidents"][0]["id"] == "INC-1" and explained["monitors"]
    traced = call("trace_cross_platform_lineage", asset="sales", column="ordered_at")
    assert "source.webshop.shop.orders" in traced["upstream"]
    assert (
        "model.webshop.revenue_daily"
        in call("blast_radius_analysis", asset="sales")["blast_radius"]
    )
    assert call("get_quality_score", datasetId="sales")["quality"]["value"] < 60
    assert call("get_coverage", asset="sales")["summary"]["watched"] > 0
    checked = call("run_quality_check", asset="sales")
    assert (checked["passed"], checked["open_incidents"]) == (False, ["INC-1"])
    for which in ({"incidentId": "INC-1"}, {"asset": "revenue_daily"}):
        [incident] = call("get_root_cause", **which)["incidents"]
        assert (incident["cause"]["kind"], incident["proposals"][0]["kind"]) == (
            "early_run",
            "rerun",
        )
    assert [one["id"] for one in call("get_incident_history")["incidents"]] == ["INC-1"]


@pytest.mark.parametrize("tool", READ)
def test_an_unknown_asset_is_an_error_with_suggestions(call, tool):
    assert "Did you mean sales" in call(tool, asset="salse")


def test_a_long_answer_is_cut_and_says_so(call):
    answer = call("blast_radius_analysis", asset="raw.orders", limit=2)
    assert len(answer["blast_radius"]) == 2 and "raise `limit`" in " ".join(answer["notes"])


def test_posted_numbers_are_judged(call):
    start = NOW - timedelta(days=60)
    points = [
        {
            "metric": "rows_sent",
            "source": "nightly export",
            "value": 1000 + day % 3 if day < 60 else 10,
            "timestamp": int((start + timedelta(days=day)).timestamp() * 1000),
        }
        for day in range(61)
    ]
    answer = call("monitor_metrics", dataPoints=points)
    assert (answer["stored"], answer["anomalies"], answer["points"][-1]["anomalous"]) == (
        61,
        1,
        True,
    )
    assert "external.metrics.nightly_export" in answer["notes"][0]


def test_an_agent_proposes_and_nothing_changes(call, broken):
    before = broken.contents(), broken.git("status", "--short")
    fact = call("propose_fact", asset="sales", text="Afternoon orders land late.")
    assert fact["status"] == "proposed" and fact["proposed_by"].startswith("agent:")
    [path] = [str(p.relative_to(broken.folder)) for p in broken.folder.glob("models/**/sales.sql")]
    hiding = f"select * from ({(broken.folder / path).read_text()}) as t where false"
    answer = call("propose_fix", incident="INC-1", title="Hide it", files={path: hiding})
    assert answer["accepted"] is False and answer["reason"]
    assert (broken.contents(), broken.git("status", "--short")) == before
