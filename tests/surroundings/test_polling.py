import json
import re
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path
from types import SimpleNamespace
from typing import get_args

import pytest
from control.shop import OWNER
from ruamel.yaml import YAML

from trueup.core.connection_settings import ConnectionType
from trueup.core.errors import UnavailableError
from trueup.core.external_systems import Access, CurrentState, Dataset, Hop, JobRun
from trueup.scan.poll import poll
from trueup.store import external_systems
from trueup.worker.polling import Watch
from trueup.workspace.config import Config

START = datetime(2026, 3, 10, tzinfo=UTC)
SINK = "external.kafka_connect.sink"
FAILED = CurrentState(hop="sink", part="task 0", working=False, state="FAILED")


def at(minutes):
    return START + timedelta(minutes=minutes)


@pytest.fixture(autouse=True)
def _connections(shop, monkeypatch):
    monkeypatch.delenv("TRUEUP_DEBUG")
    connections = {
        "kafka": {"type": "kafka_connect", "url": "http://127.0.0.1:1"},
        "east": {"type": "airflow", "url": "http://127.0.0.1:1"},
        "west": {"type": "airflow", "url": "http://127.0.0.1:1", "jobs": {"load": {}}},
    }
    settings = {"domains": {"all": {"owners": [OWNER]}}, "connections": connections}
    (shop.folder / "trueup.yml").write_text(json.dumps(settings))


def stored(shop, read, *arguments):
    with shop.open() as workspace, workspace.store.reading() as tx:
        return read(tx, *arguments)


def test_a_failure_window_is_known_after_the_task_has_recovered(shop, systems):
    fine = FAILED.but(working=True, state="RUNNING")
    answers = [fine, FAILED, UnavailableError("down"), FAILED, fine, fine, FAILED]
    with shop.open() as workspace:
        for minute, answer in enumerate(answers):
            systems("kafka").did = [answer]
            poll(workspace, ["kafka"], now=at(minute))
        systems("kafka").did = [fine]
        poll(workspace, ["kafka"], now=at(5.5))  # overtaken by a later one
    windows = [
        (o.fine_until, o.started, o.ended)
        for o in stored(shop, external_systems.record, SINK).outages
    ]
    assert windows == [(at(0), at(1), at(4)), (at(5), at(6), None)]


@pytest.mark.parametrize(("seconds", "days"), [(0, 15), (11, 2)])
def test_only_a_poll_that_ran_out_of_time_shortens_the_next_look(
    shop, systems, monkeypatch, seconds, days
):
    clock, asked = SimpleNamespace(monotonic=lambda: len(asked) * seconds), []

    def activity(since):
        asked.append(since)
        raise UnavailableError("The job `budget` cannot be read.")

    monkeypatch.setattr("trueup.scan.poll.time", clock)
    systems("east").activity = activity
    with shop.open() as workspace:
        for _ in range(2):
            poll(workspace, ["east"], now=START)
    assert [(START - since).days for since in asked] == [15, days]


def test_a_connection_in_trouble_costs_only_what_it_did_not_give(shop, systems, trueup):
    old, new = Hop(name="old", kind="job"), Hop(name="load", kind="job")
    systems("east").has = systems("west").has = [old]
    trueup("poll")
    systems("east").has = [new]
    systems("west").has = [new, KeyError("secret-row")]
    polls = {one["connection"]: one["trouble"] for one in trueup("poll", 3)["polls"]}
    assert not polls["east"] and "KeyError" in polls["west"] and "secret" not in polls["west"]
    assert list(stored(shop, external_systems.hops)) == [
        "external.airflow.load",
        "external.west.load",
        "external.west.old",
    ]
    systems("east").has = [new.but(reads=(Dataset(kind="topic", platform="kafka", parts=("a",)),))]
    [listed] = trueup("poll east --list")["hops"]
    assert listed["hop"]["reads"][0]["parts"] == ["a"]
    assert "Did you mean west" in trueup("poll wesst", 2)["error"]


def test_runs_are_kept_by_attempt_and_for_a_limited_time():
    first = JobRun(hop="load", id="a", state="running", started=at(0))
    ended = first.but(state="failed", ended=at(1))
    again = ended.but(attempt=2, started=at(60 * 24 * 30), ended=None)
    record = external_systems.Record().with_runs([first], at(0)).with_runs([again, ended], at(2))
    assert record.runs == (ended, again)
    assert record.with_runs([], at(60 * 24 * 40)).runs == (again,)


def test_a_worker_polls_kafka_connect_between_scans(shop, systems):
    systems("kafka").did = [FAILED]
    watch = Watch(print)
    with shop.open() as workspace:
        watch.start_round(workspace)
        watch.wait()
    assert list(stored(shop, external_systems.polls)) == ["kafka"]
    [outage] = stored(shop, external_systems.record, SINK).outages
    assert outage.started.timestamp() <= time.time() and outage.ended is None


def test_doctor_names_what_each_connection_lacks(shop, systems, trueup):
    systems("kafka").access = Access(version="Kafka Connect 4", excess=("It may pause tasks.",))
    systems("east").access = Access(version="Airflow 3", lacks=("It cannot read logs.",))
    systems("west").has = [Hop(name="loads", kind="job")]
    found = {
        one["name"]: (one["status"], one["detail"]) for one in trueup("doctor", 1)["connections"]
    }
    assert found["connection kafka"] == ("warning", "It may pause tasks.")
    assert found["connection east"] == ("failing", "It cannot read logs.")
    assert found["connection west"] == (
        "failing",
        "west has no job called load. Did you mean loads?",
    )


@pytest.mark.parametrize(
    ("given", "said"),
    [
        ({"token_env": "AKIA7Q2W9E8R7T6Y5U4I"}, "looks like the secret"),
        ({"jobs": {"a": {"tasks": ["b"]}}}, "runs a flow whole"),
        ({"jobs": {"a": {"dbt": None}}}, "name the dbt `target`"),
    ],
)
def test_a_mistaken_connection_is_refused_without_its_secret(shop, trueup, given, said):
    flows = {"type": "prefect", "url": "http://127.0.0.1:1"} | given
    settings = {"domains": {"all": {"owners": [OWNER]}}, "connections": {"flows": flows}}
    (shop.folder / "trueup.yml").write_text(json.dumps(settings))
    error = trueup("poll", 2)["error"]
    assert said in error and "AKIA" not in error


def test_the_examples_in_the_manual_are_valid():
    page = Path(__file__).parents[2] / "docs" / "connectors.md"
    found = re.findall(r"```yaml\n(connections:.*?)```", page.read_text(), re.S)
    domains = {"domains": {"all": {"owners": [OWNER]}}}
    loaded = [Config.model_validate(YAML(typ="safe").load(text) | domains) for text in found]
    types = {one.type for config in loaded for one in config.connections.values()}
    assert types == set(get_args(ConnectionType))
