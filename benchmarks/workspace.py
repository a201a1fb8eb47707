"""Times the pages and routes of a large workspace, and posts metrics to it at a steady rate.

The store is filled with copies of the demo's real incident, proposals, receipt and table figures,
spread over a generated graph. Usage: workspace.py [--store postgresql://... (an empty database)]
"""

import argparse
import json
import random
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path
from statistics import quantiles

import httpx

from trueup.approve.incidents import incidents
from trueup.catalog.coverage.report import coverage, record_coverage
from trueup.catalog.coverage.types import BlindSpot, summary_of
from trueup.catalog.health import record_scan
from trueup.catalog.monitor_readings import last_readings, record_readings
from trueup.catalog.table_stats import last_measured
from trueup.connectors.dbt.project import Compiled
from trueup.core.access import ROLES, Identity
from trueup.core.assets import Column
from trueup.core.incidents import Affected, Incident
from trueup.core.plans import Proposal
from trueup.core.tasks import Trigger
from trueup.demo.tour import opened, tour
from trueup.operations import all_operations
from trueup.receipts.issue import issue_receipt
from trueup.store.task_queue import move, queue
from trueup.workspace.published_catalog import publish
from trueup.workspace.tokens import create_token
from trueup.workspace.workspace import Workspace

ASSETS, LAYERS, INCIDENTS, OPEN, RECEIPTS = 5_000, 10, 10_000, 300, 1_000
REQUESTS, RATE, SECONDS = 100, 200, 30
OTHER_PAGES = (
    *("connections", "coverage", "access", "stop", "pulls", "chat", "steward"),
    *(f"steward/{page}" for page in ("access", "migrations", "models", "privacy", "spend")),
)
OWNER = Identity(name="owner@example.com", via="token", scopes=ROLES["admin"])


def manifest(chance):
    nodes, width = {}, ASSETS // LAYERS
    for n in range(ASSETS):
        above = range(n - n % width - width, n - n % width) if n >= width else ()
        parents = chance.sample(above, 2) if above else []
        sql = " union all ".join(f'select * from "big"."table_{p}"' for p in parents)
        nodes[f"model.big.table_{n}"] = {
            "unique_id": f"model.big.table_{n}",
            "resource_type": "model",
            "name": f"table_{n}",
            "package_name": "big",
            "schema": "big",
            "description": f"Table {n}, of the {chance.choice(['orders', 'payments'])} area.",
            "tags": [f"team_{n % 10}"],
            "config": {"materialized": "table"},
            "depends_on": {"nodes": [f"model.big.table_{p}" for p in parents]},
            "raw_code": sql,
            "compiled_code": sql or "select 1 as column_0",
        }
    version = "https://schemas.getdbt.com/dbt/manifest/v12.json"
    metadata = {"project_name": "big", "adapter_type": "duckdb", "dbt_schema_version": version}
    return {"metadata": metadata, "nodes": nodes}


def widened(report, finals):
    """Twenty columns for each final table, with checks and a blind spot of the table's own."""
    watched = max(report.columns, key=lambda column: len(column.checks))
    spot = BlindSpot(kind="few_rows", asset="", why="Too few.", advice="", yaml=None, reaches=20)
    columns = [
        watched.but(asset=id, column=f"column_{n}", checks=checks, blind_spots=(place,))
        for place, id in enumerate(finals)
        for n in range(20)
        for checks in [tuple(c.but(asset=id, column=f"column_{n}") for c in watched.checks)]
    ]
    spots = tuple(spot.but(asset=id) for id in finals)
    return report.but(columns=tuple(columns), blind_spots=spots, summary=summary_of(columns))


def fill(big, real, played):
    chance, target = random.Random(0), big.warehouse.identity
    compiled = Compiled(manifest(chance), real.compiled.origin, {})
    columns = tuple(Column(name=f"column_{n}", type="integer") for n in range(20))
    publish(big, compiled, dict.fromkeys(compiled.manifest["nodes"], columns))
    graph, [seen] = big.graph_of(compiled), incidents(real, played.found.id)
    sample = played.found.symptoms[0].asset
    measured = last_measured(real, sample).model_dump(mode="json")
    reading = last_readings(real, real.warehouse.identity)[sample]
    with real.store.reading() as tx:
        ran, advice = tx.proposal(played.receipt.proposal), tx.proposal("PRP-2")
        grant, execution = tx.grant(ran.id), tx.execution(ran.id)
    ids = list(graph.assets)
    with big.store.transaction() as tx:
        record_readings(tx, target, dict.fromkeys(ids, reading))
        finals = [id for id in ids if not graph.children(id)]
        record_coverage(tx, target, covered := widened(coverage(real, None, 500), finals))
        record_scan(tx, target, datetime.now(UTC), covered.summary, 0)
        for id in ids:
            tx.remember("measured", id, measured)
        for n in range(INCIDENTS):
            is_open, cause = n >= INCIDENTS - OPEN, chance.choice(ids)
            reach = tuple(graph.descendants(cause)[:100])
            incident = Incident(**{name: getattr(seen, name) for name in Incident.model_fields})
            incident = incident.but(
                id="",
                status="awaiting_approval" if is_open else "resolved",
                cause=seen.cause.but(asset=cause),
                symptoms=tuple(symptom.but(asset=cause) for symptom in seen.symptoms),
                blast_radius=reach,
                affected=tuple(Affected(asset=id, kind="model") for id in reach),
                domains=(f"team_{n % 10}",),
                target=target,
            )
            incident = tx.save_incident(incident)
            tx.audit("trueup", "incident.opened", incident.id)
            status = "pending" if is_open else "done"
            own = {"id": "", "incident": incident.id, "status": status, "domains": incident.domains}
            far = datetime.now(UTC) + timedelta(days=1)
            saved = tx.save_proposal(Proposal(**dict(ran) | own | {"escalate_at": far}))
            tx.save_proposal(advice.but(**own))
            task = queue(tx, "scan", Trigger(source="schedule", by="trueup"))
            move(tx, task, "succeeded", "Done.")
            if n < RECEIPTS:
                issue_receipt(big, tx, saved, ran.plan, grant, execution, execution.verdict)


def time_pages(client):
    chance = random.Random(1)
    paths = {
        "inbox": lambda: "/",
        "incidents": lambda: f"/p/big/incidents?status=all&cursor={chance.randint(50, INCIDENTS)}",
        "incident": lambda: (
            f"/p/big/incidents/INC-{chance.randint(INCIDENTS - 2 * OPEN, INCIDENTS)}"
        ),
        "search": lambda: f"/p/big/catalog?q=payments+{chance.randint(1, 99)}",
        "search, misspelt": lambda: f"/p/big/catalog?q=paymnets+{chance.randint(1, 99)}",
        "asset": lambda: f"/p/big/catalog/table_{chance.randrange(ASSETS)}",
        "coverage": lambda: "/p/big/coverage",
        "tasks": lambda: f"/p/big/tasks?cursor={chance.randint(50, INCIDENTS)}",
        "task": lambda: f"/p/big/tasks/TSK-{chance.randint(1, INCIDENTS)}",
        "receipts": lambda: f"/p/big/receipts?cursor={chance.randint(50, RECEIPTS)}",
        "receipt": lambda: f"/p/big/receipts/RCP-{chance.randint(1, RECEIPTS)}",
        "audit": lambda: f"/p/big/audit?cursor={chance.randint(50, INCIDENTS)}",
        "domains": lambda: "/p/big/domains",
    }
    paths |= {page: lambda page=page: f"/p/big/{page}" for page in OTHER_PAGES}
    time_paths(client, "Page", paths, REQUESTS)


def time_routes(client):
    """Each that reads the store alone. The MCP tools over HTTP are the same operations."""
    chance = random.Random(2)
    ids = {"incidents": "INC", "proposals": "PRP", "receipts": "RCP", "tasks": "TSK"}

    def path(route):
        id = f"{ids.get(route.split('/')[1])}-{chance.randint(1, RECEIPTS)}"
        asked = "?incident=INC-9999" * (route == "/root-cause")
        return "/api/v1" + route.format(id=id, asset=f"table_{chance.randrange(ASSETS)}") + asked

    routes = (
        one.path
        for one in all_operations().values()
        if one.method == "GET" and not one.needs_warehouse
        if "{id}" not in one.path or one.path.split("/")[1] in ids
    )
    time_paths(client, "Route", {route: partial(path, route) for route in routes}, REQUESTS // 5)


def time_paths(client, title, paths, requests):
    print(f"\n| {title} | Median | p95 | Slowest |\n|---|---|---|---|")
    for name, path in paths.items():
        times = []
        for _ in range(requests):
            began = time.perf_counter()
            client.get(path()).raise_for_status()
            times.append(1000 * (time.perf_counter() - began))
        cuts = quantiles(times, n=20, method="inclusive")
        print(f"| {name} | {cuts[9]:.0f} ms | {cuts[18]:.0f} ms | {max(times):.0f} ms |")


def time_posts(client, big):
    start, first = time.perf_counter(), datetime(2020, 1, 1, tzinfo=UTC)

    def post(n):
        """Timed from when it was due, so that falling behind counts."""
        due = start + n / RATE
        time.sleep(max(0, due - time.perf_counter()))
        point = {"name": "rows", "value": n, "asset": f"table_{n % 50}"}
        point["time"] = (first + timedelta(seconds=n)).isoformat()
        answer = client.post("/api/v1/metrics", json={"points": [point]})
        return answer.is_success, 1000 * (time.perf_counter() - due)

    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(post, range(RATE * SECONDS)))
    rate, p95 = (
        len(results) / (time.perf_counter() - start),
        quantiles([r[1] for r in results], n=20)[18],
    )
    with big.store.reading() as tx:
        stored = len(tx.metrics())
    taken = sum(ok for ok, _ in results)
    print(f"\n{len(results)} posts at {rate:.0f} a second, p95 {p95:.0f} ms")
    print(f"{taken} taken, {stored} stored")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--store")
    store = parser.parse_args().store
    with tempfile.TemporaryDirectory() as home:
        played = tour("lender", Path(home) / "lender", (datetime.now(UTC) - timedelta(1)).date())
        (folder := Path(home) / "big").mkdir()
        domains = {
            f"team_{n}": {"select": [f"tag:team_{n}"], "owners": [OWNER.name]} for n in range(10)
        }
        output = {"type": "duckdb", "path": "big.duckdb"}
        for name, document in {
            "dbt_project.yml": {"name": "big", "profile": "big"},
            "profiles.yml": {"big": {"target": "prod", "outputs": {"prod": output}}},
            "trueup.yml": {"domains": domains, "store": store, "scan": {"schedule": "off"}},
        }.items():
            (folder / name).write_text(json.dumps(document))
        with opened(played.estate) as real, Workspace(folder, who=OWNER) as big:
            fill(big, real, played)
            token = create_token(big, "benchmark", role="admin")[1]
            trueup = Path(sys.executable).with_name("trueup")
            with subprocess.Popen(
                [trueup, "serve", "--port", "0", "--json"],
                cwd=folder,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                text=True,
            ) as server:
                try:
                    url = json.loads("".join(next(server.stdout) for _ in range(4)))["url"]
                    headers = {"Authorization": f"Bearer {token}"}
                    with httpx.Client(base_url=url, headers=headers, timeout=120) as client:
                        client.post("/login", data={"token": token})
                        time_pages(client)
                        time_routes(client)
                        time_posts(client, big)
                finally:
                    server.terminate()


if __name__ == "__main__":
    main()
