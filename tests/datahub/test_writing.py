"""Writes to DataHub, from the request to its undo."""

import json
import os
import subprocess
from contextlib import closing

import pytest
from control.conftest import shop, trueup
from control.shop import ASSET, OWNER
from datahub.double import dataset
from workers.fleet import until

from trueup.core.assets import Asset
from trueup.features.datahub import timelines, write_requests
from trueup.features.datahub.api import reads
from trueup.features.datahub.connect import open_datahub
from trueup.features.datahub.types import WRITABLE
from trueup.graph.graph import Graph

__all__ = ["shop", "trueup"]

SALES = dataset("warehouse.shop.sales", "dbt")
PATH = "[version=2.0].[type=int].amount"
GRAPH = Graph("shop", [Asset(id=ASSET, kind="model", name="sales", urns=(SALES,))], [])
EVERYTHING = (
    "datahub change sales --add-owner urn:li:corpGroup:finance --remove-owner ann --domain tax "
    "--add-tag pii --remove-tag old --add-term revenue --property tier=1 --property tier=2.5 "
    "--property team="
)


@pytest.fixture(autouse=True)
def configure(shop, hub, monkeypatch):
    """With the graph as given, so that no test here waits for dbt."""
    for module in (write_requests, timelines):
        monkeypatch.setattr(module, "known_graph", lambda _: GRAPH)
    for urn in ("corpuser:ann", "corpGroup:finance", "tag:pii", "tag:old", "glossaryTerm:revenue"):
        hub.put(f"urn:li:{urn}", status={"removed": False})
    money = hub.put("urn:li:domain:money", domainProperties={"name": "Money"})
    hub.put("urn:li:domain:tax", domainProperties={"name": "Tax", "parentDomain": money})
    hub.put("urn:li:domain:people", domainProperties={"name": "People"})
    for name, kind, many in (("tier", "number", "MULTIPLE"), ("team", "string", "SINGLE")):
        own = {"valueType": f"urn:li:dataType:datahub.{kind}", "cardinality": many}
        hub.put(f"urn:li:structuredProperty:{name}", propertyDefinition=own)
    team = {"propertyUrn": "urn:li:structuredProperty:team", "values": [{"string": "7"}]}
    hub.table(
        SALES,
        ["id", PATH],
        domains={"domains": [money]},
        globalTags={"tags": [{"tag": "urn:li:tag:old"}]},
        ownership={"owners": [{"owner": "urn:li:corpuser:ann", "type": "DATAOWNER"}]},
        structuredProperties={"properties": [team]},
    )

    def write(**more):
        own = {"writes": list(WRITABLE.values()), "scope": {"domains": ["money"]}}
        config = {"domains": {"default": {"owners": [OWNER]}}, "datahub": hub.settings | own | more}
        (shop.folder / "trueup.yml").write_text(json.dumps(config))

    write()
    return write


def seen(shop):
    with shop.open() as workspace, closing(open_datahub(workspace)) as hub:
        found = tuple(document for document, _ in reads.documents(hub, about=[SALES]))
        return reads.entity(hub, SALES).but(documents=found)


def test_everything_is_shown_first_then_written_and_undone(shop, hub, trueup, tmp_path):
    (runbook := tmp_path / "runbook.md").write_bytes("\ufeff# Sales\r\nAsk é.".encode())
    before, line = seen(shop), f"{EVERYTHING} --document Runbook={runbook}"
    asked = trueup(line)
    operations = asked["steps"][0]["operations"]
    assert f'domain of {SALES}: "urn:li:domain:money" -> "urn:li:domain:tax"' in operations
    assert f"tag urn:li:tag:pii of {SALES}: add" in operations
    assert not [one for one in operations if "true" in one.rpartition(": ")[2]]
    assert (len(operations), hub.mutations) == (9, [])

    assert trueup("approve PRP-1 --wait")["verdict"] == "passed"
    now = seen(shop)
    assert (now.owners, now.tags, now.terms) == (("finance",), ("pii",), ("revenue",))
    assert (now.domain, now.properties) == ("Tax", {"tier": ("1", "2.5")})
    assert [(one.title, one.text) for one in now.documents] == [("Runbook", "# Sales\nAsk é.")]
    assert "already so" in trueup(line, 2)["error"]

    trueup("undo PRP-1")
    assert seen(shop) == before
    trueup(f"approve {trueup(f'datahub change sales --document Runbook={runbook}')['id']} --wait")
    assert seen(shop).documents == now.documents


@pytest.mark.stories
def test_a_column_is_written_by_its_path(shop, trueup):
    before = seen(shop)
    trueup("datahub describe sales Euros --column AMOUNT")
    trueup(f"datahub change {SALES} --column amount --add-tag pii")
    trueup("approve PRP-1 --wait"), trueup("approve PRP-2 --wait")
    now = trueup(f"datahub show {SALES}")["entities"][0]
    assert [(f["description"], f["tags"]) for f in now["fields"]] == [("", []), ("Euros", ["pii"])]
    trueup("undo PRP-1"), trueup("undo PRP-2")
    assert seen(shop) == before


def test_a_bad_request_is_refused_with_its_reason(hub, trueup, configure):
    for flags, status, reason in [
        ("", 2, "Name something"),
        ("--add-tag none", 2, "has no urn:li:tag:none"),
        ("--add-tag urn:li:domain:tax", 2, "is no tag"),
        ("--add-tag pii --remove-tag pii", 2, "two ways"),
        ("--add-tag pii --column amont", 2, "amount"),
        ("--add-owner ann --column id", 2, "A column has only"),
        ("--property tier=nan", 2, "takes numbers"),
        ("--property team=a --property team=b", 2, "one value"),
        ("--domain people", 1, "out of `datahub.scope`"),
    ]:
        assert reason in trueup(f"datahub change sales {flags}", status)["error"]
    assert "no asset" in trueup(f"datahub change {dataset('a')} --add-tag pii", 2)["error"]
    configure(scope={"domains": ["people"]})
    assert "within `datahub.scope`" in trueup(EVERYTHING, 2)["error"]
    configure(writes=[])
    assert "writes no tags" in trueup("datahub change sales --add-tag pii", 1)["error"]
    assert not (hub.mutations or trueup("proposals")["proposals"])


@pytest.mark.stories
def test_the_settings_are_checked_again_when_it_runs(shop, hub, trueup, configure):
    for change in ({"writes": ["owners"]}, {"scope": {"urns": ["x"]}}, {"url": f"{hub.url}/other"}):
        configure()
        id = trueup("datahub change sales --add-tag pii")["id"]
        configure(**change)
        trueup(f"approve {id} --wait", 1)
        assert (shop.status(id), hub.mutations) == ("superseded", [])


@pytest.mark.stories
def test_a_write_that_is_forbidden_half_way_fails_and_is_undone(shop, hub, trueup):
    before, hub.forbidden = seen(shop), ["addTag"]
    trueup(EVERYTHING)
    ended = trueup("approve PRP-1 --wait", 1)
    assert ended["verdict"] == "failed" and "privileges" in str(ended)
    assert seen(shop) != before
    trueup("undo PRP-1")
    assert seen(shop) == before


@pytest.mark.stories
def test_an_incident_is_raised_once_moved_and_withdrawn(shop, hub, trueup):
    shop.propose()
    id = trueup("datahub timeline INC-1")["id"]
    hub.loses_answer = hub.lags = True
    trueup(f"approve {id} --wait", 3)
    assert "Give it a minute" in trueup(f"approve {id} --wait", 3)["error"]
    hub.lags = False
    assert trueup(f"approve {id} --wait")["verdict"] == "passed"
    [raised] = hub.incidents()
    assert (raised["type"], raised["status"]["stage"]) == ("FRESHNESS", "WORK_IN_PROGRESS")
    assert "already shows" in trueup("datahub timeline INC-1", 2)["error"]

    receipt = trueup("approve PRP-1 --wait")["receipt"]["id"]
    closing_it = trueup("datahub timeline INC-1")["id"]
    trueup(f"approve {closing_it} --wait")
    assert raised["status"]["state"] == "RESOLVED" and receipt in raised["status"]["message"]
    trueup(f"undo {id}", 1)
    trueup(f"undo {closing_it}"), trueup(f"undo {id}")
    assert (len(hub.incidents()), raised["status"]["stage"]) == (1, "NO_ACTION_REQUIRED")


def test_a_status_is_offered_once_and_a_stale_offer_is_taken_back(shop, trueup):
    def offer():
        with shop.open() as workspace:
            return timelines.offer_timelines(workspace, GRAPH)

    shop.propose()
    assert offer() == ["PRP-2 waits for an owner: Raise INC-1 in DataHub."]
    assert offer() == []
    trueup("approve PRP-1 --wait")
    assert (offer(), shop.status("PRP-2")) == ([], "superseded")


@pytest.mark.workers
def test_a_worker_process_without_write_credentials_takes_it(shop, hub, trueup, tmp_path):
    trueup("datahub change sales --add-tag pii"), trueup("approve PRP-1")
    env = os.environ | {"TRUEUP_WRITE_PROFILES_DIR": str(tmp_path / "none")}
    with (log := tmp_path / "log").open("w") as file:
        worker = subprocess.Popen(["trueup", "worker"], cwd=shop.folder, env=env, stderr=file)
    try:
        until(lambda: shop.status("PRP-1") == "done", "the write")
    finally:
        worker.terminate()
        worker.wait(30)
    assert "need write credentials" in log.read_text() and hub.mutations == ["addTag"]
