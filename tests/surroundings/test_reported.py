import gzip
import json
from datetime import timedelta

from web.conftest import api, home, served  # noqa: F401

from trueup.core.base import utc_now
from trueup.scan.openlineage import forget_silent
from trueup.store import external_systems

JOB = "external.spark.etl/score"


def event(kind, minutes=0, **more):
    return {
        "eventType": kind,
        "eventTime": (utc_now() + timedelta(minutes=minutes)).isoformat(),
        "producer": "https://example.com/etl",
        "schemaURL": "https://openlineage.io/spec/2-0-2/OpenLineage.json",
        "job": {"namespace": "etl", "name": "score"},
        "run": {"runId": "0193f0a0-0000-7000-8000-000000000001"},
        **more,
    }


def test_a_spark_job_joins_the_served_lineage_from_events_out_of_order(home, api):  # noqa: F811
    assert api.get("/assets/sales/lineage").json()["downstream"] == []
    started = event(
        "START",
        -5,
        inputs=[{"namespace": "duckdb://local", "name": "warehouse.shop.sales"}],
        outputs=[{"namespace": "s3://lake", "name": "scores"}],
    )
    started["job"]["facets"] = {"jobType": {"integration": "SPARK"}}
    for one in (event("FAIL"), started, started):
        api.post("/lineage", json=one).raise_for_status()
    below = api.get("/assets/sales/lineage").json()["downstream"]
    assert below == [JOB, "external.s3.lake/scores"]
    known = {one["name"]: one["value"] for one in api.get(f"/assets/{JOB}").json()["properties"]}
    assert ", failed, " in known["last run"]
    assert api.get(f"/assets/{JOB}/impact").json()["blast_radius"] == below[1:]
    with home.store.reading() as tx:
        [run] = external_systems.record(tx, JOB).runs
        assert list(external_systems.hops(tx)) == [JOB]
    assert run.state == "failed" and run.started < run.ended
    refused = api.post("/lineage", json=event("START", run={"runId": "7"}))
    assert refused.status_code == 422 and "run.runId" in refused.json()["error"]


def test_gzip_is_unpacked_up_to_a_limit_and_only_for_a_token(served, api):  # noqa: F811
    def post(content, path="/lineage", encoding="gzip", **headers):
        headers |= {"Content-Encoding": encoding, "Content-Type": "application/json"}
        return api.post(path, content=content, headers=headers).status_code

    text = json.dumps(event("START")).encode()
    packed, large = gzip.compress(text), gzip.compress(text.ljust(10_000_000), 1)
    assert post(packed) == post(large) == 200
    assert post(large + gzip.compress(b" ")) == post(large, "/metrics") == 413
    assert post(text) == post(packed[:-9]) == post(packed, encoding="br") == 400
    assert post(text, Authorization="Bearer wrong") == 401
    assert post(packed, f"{served.url}/hooks/shop/git") == 400


def test_a_file_is_taken_whole_or_not_at_all_and_a_silent_job_is_forgotten(shop, trueup, clock):
    def hops():
        with shop.open() as workspace, workspace.store.transaction() as tx:
            forget_silent(tx)
            return list(external_systems.hops(tx))

    file = shop.folder / "events.jsonl"
    file.write_text(f"{json.dumps(event('START'))}\n{json.dumps(event('COMPLETE', 10**6))}")
    assert "clock" in trueup(f"openlineage {file}", 2)["error"] and hops() == []
    file.write_text(f"\ufeff{json.dumps(event('START'))}\r\n")
    assert trueup(f"openlineage {file}")["assets"] == hops() != []
    clock(days=36)
    assert hops() == []
