"""The real openlineage-python client, in an environment of its own, against a real server."""

import json
import subprocess
from pathlib import Path

import pytest
from services.install import python_packages
from web.conftest import home, served
from web.servers import token_for

from trueup.store import external_systems

__all__ = ["home", "served"]

pytestmark = pytest.mark.api

NAMES = {
    "etl/run",
    "etl/two lines é",
    "etl/job",
    "s3://lake/raw",
    "old/run",
    "old/job",
    "old/dataset",
}


def produce(folder, **transport):
    python = python_packages("openlineage", "openlineage-python==1.54.0") / "bin" / "python"
    program = Path(__file__).with_name("openlineage_producer.py")
    subprocess.run([python, "-I", program, json.dumps(transport)], check=True, cwd=folder, env={})


def assert_all_taken(home):
    with home.store.reading() as tx:
        placed = {one.hop.name: one for one in external_systems.hops(tx).values()}
        [run] = external_systems.record(tx, placed["etl/run"].id).runs
    assert set(placed) == NAMES and run.state == "failed"
    assert placed["etl/job"].hop.reads == placed["etl/run"].hop.reads != ()
    assert placed["s3://lake/raw"].hop.writes


@pytest.mark.parametrize(
    ("kind", "compression"), [("http", None), ("http", "gzip"), ("async_http", "gzip")]
)
def test_every_kind_of_event_is_taken_over_http(home, served, tmp_path, kind, compression):
    auth = {"type": "api_key", "apiKey": token_for(home)}
    produce(tmp_path, type=kind, url=served.url, auth=auth, compression=compression)
    assert_all_taken(home)


def test_every_kind_of_event_is_taken_from_a_file(home, trueup, tmp_path):
    file = tmp_path / "events.jsonl"
    produce(tmp_path, type="file", log_file_path=str(file), append=True)
    assert trueup(f"openlineage {file}")["left_out"] == ["the facet nominalTime"]
    assert_all_taken(home)
