import pytest
from control.conftest import shop, trueup
from workers.fleet import Fleet

__all__ = ["shop", "trueup"]


@pytest.fixture
def fleet(shop, tmp_path, plain_dbt):
    fleet = Fleet(shop, tmp_path)
    try:
        yield fleet
    finally:
        fleet.close()
