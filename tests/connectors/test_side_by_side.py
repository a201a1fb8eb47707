"""Queries run side by side on a server, and out of dbt's way on a file."""

import os
import signal
import subprocess
import sys
import time
from contextlib import closing

import duckdb
import psycopg
import pytest
from checks.bench import GRAPH, LAST_DAY, NOW, Bench

from trueup.connectors.warehouses.duckdb.session import read_from_copies
from trueup.connectors.warehouses.metered import Usage
from trueup.connectors.warehouses.registry import open_warehouse
from trueup.core.errors import DailyLimitError, UnavailableError
from trueup.detect.observe import observe, observe_asset
from trueup.measure.lab import Lab, Options
from trueup.measure.side_by_side import Pool

WRITE = "import duckdb, sys; duckdb.connect(sys.argv[1]).sql('delete from shop.buyers')"


@pytest.fixture
def pooled(postgres, tmp_path):
    keys = ("host", "port", "user", "password", "dbname")
    bench = Bench(tmp_path, type="postgres", **{key: getattr(postgres, key) for key in keys})
    usage = Usage()
    every = [open_warehouse(bench.profile, timeout=20, budget=60, usage=usage) for _ in range(4)]
    yield bench, Lab(GRAPH, Pool(every[0], every[1:]), Options(NOW)), usage
    for one in (*every, bench.warehouse):
        one.close()


@pytest.mark.postgres
def test_side_by_side_gives_the_same_and_asks_nothing_twice(pooled):
    bench, lab, _ = pooled
    bench.damage(f"update shop.raw_orders set amount = null where {LAST_DAY}")

    def measure(assets):
        return dict(zip(assets, lab.each(lambda id: observe_asset(lab, id), assets), strict=True))

    assert observe(lab, measure) == observe(bench.lab())
    assert lab.warehouse.queries == bench.warehouse.queries


@pytest.mark.postgres
def test_each_connection_has_a_query_under_way(pooled):
    _, lab, _ = pooled
    asked = "select pg_backend_pid() from pg_sleep(0.3)"
    assert len(set(lab.each(lambda _: lab.warehouse.rows(asked)[0], range(8)))) == 4


@pytest.mark.postgres
def test_a_server_that_takes_no_more_connections_is_measured_with_those_it_gave(pooled, postgres):
    _, lab, _ = pooled
    assert lab.catalog
    with psycopg.connect(postgres.url.rpartition("/")[0] + "/postgres", autocommit=True) as admin:
        admin.execute(f"alter database {postgres.dbname} allow_connections false".encode())
        asked = "select pg_backend_pid() from pg_sleep(0.02)"
        assert len(set(lab.each(lambda _: lab.warehouse.rows(asked)[0], range(8)))) == 1


@pytest.mark.postgres
def test_the_connections_share_what_is_left_of_the_day(pooled):
    _, lab, usage = pooled
    assert lab.catalog
    usage.day_seconds = usage.seconds + 0.2
    with pytest.raises(DailyLimitError, match="daily_minutes"):
        list(lab.each(lambda _: lab.warehouse.rows("select pg_sleep(0.15)"), range(12)))
    assert usage.queries < 12


@pytest.fixture
def duck(tmp_path):
    duckdb.connect(tmp_path / "shop_db.duckdb").close()
    return Bench(tmp_path, type="duckdb", path="shop_db.duckdb")


def test_a_scan_of_duckdb_keeps_no_writer_out_and_sees_one_state(duck, tmp_path):
    count, folder = "select count(*) from shop_db.shop.buyers", tmp_path / "copies"
    with closing(duck.warehouse) as warehouse:
        with read_from_copies(duck.profile, folder) as notes:
            assert (notes, warehouse.rows(count)) == ((), [(30,)])
            subprocess.run([sys.executable, "-c", WRITE, tmp_path / "shop_db.duckdb"], check=True)
            assert warehouse.rows(count) == [(30,)]
        assert (warehouse.rows(count), folder.exists()) == ([(0,)], False)


def test_a_scan_that_is_killed_leaves_no_copy(tmp_path):
    script = (
        "import sys; from trueup.connectors.warehouses.duckdb.copies import passing_folder\n"
        "with passing_folder(sys.argv[1]) as own: (own / 'rows').touch(); print(); input()"
    )
    command = [sys.executable, "-uc", script, tmp_path]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, start_new_session=True, **pipes) as scan:
        scan.stdout.readline()
        assert list(tmp_path.glob("*/rows"))
        os.killpg(scan.pid, signal.SIGKILL)
    deadline = time.monotonic() + 30
    while list(tmp_path.iterdir()) and time.monotonic() < deadline:
        time.sleep(0.01)
    assert not list(tmp_path.iterdir())


def test_a_file_that_is_being_written_is_not_copied(duck, tmp_path, monkeypatch):
    monkeypatch.setattr("trueup.connectors.warehouses.duckdb.copies.LOCK_PATIENCE", 0.1)
    script = "import duckdb, sys; db = duckdb.connect(sys.argv[1]); print(); sys.stdin.read()"
    command = [sys.executable, "-uc", script, tmp_path / "shop_db.duckdb"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        holder.stdout.readline()
        refused = pytest.raises(UnavailableError, match="locked")
        with refused, read_from_copies(duck.profile, tmp_path / "copies"):
            pass


def test_with_no_room_for_a_copy_the_scan_says_so(duck, tmp_path, monkeypatch):
    monkeypatch.setattr("shutil.disk_usage", lambda _: type("Full", (), {"free": 1}))
    with closing(duck.warehouse), read_from_copies(duck.profile, tmp_path / "copies") as notes:
        assert "no room" in notes[0] and duck.warehouse.rows("from shop.buyers")
