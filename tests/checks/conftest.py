import duckdb
import pytest
from checks.bench import Bench


@pytest.fixture
def duck(tmp_path):
    duckdb.connect(tmp_path / "shop_db.duckdb").close()
    bench = Bench(tmp_path, type="duckdb", path="shop_db.duckdb")
    yield bench
    bench.warehouse.close()


@pytest.fixture
def pg(postgres, tmp_path):
    keys = ("host", "port", "user", "password", "dbname")
    bench = Bench(tmp_path, type="postgres", **{key: getattr(postgres, key) for key in keys})
    yield bench
    bench.warehouse.close()


@pytest.fixture(params=["duck", pytest.param("pg", marks=pytest.mark.postgres)])
def bench(request):
    return request.getfixturevalue(request.param)
