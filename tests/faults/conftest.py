import shutil
from dataclasses import replace

import pytest
from faults.shop import Shop


@pytest.fixture(scope="session")
def _built(tmp_path_factory):
    """Built and compiled once. Each test gets it back at the same path, where the caches hold."""
    root = tmp_path_factory.mktemp("shop")
    shop = Shop.create(root / "work")
    assert shop.scan().exit_status == 0
    shutil.copytree(shop.folder, root / "healthy")
    return shop, root


@pytest.fixture
def shop(_built):
    """Healthy, and scanned once."""
    shop, root = _built
    shutil.move(shop.folder / ".trueup" / "dbt", root / "cache")
    shutil.rmtree(shop.folder)
    shutil.copytree(root / "healthy", shop.folder, ignore=shutil.ignore_patterns("dbt"))
    shutil.move(root / "cache", shop.folder / ".trueup" / "dbt")
    return replace(shop)


@pytest.fixture
def new_shop(shop):
    """Healthy, and never scanned."""
    for file in (shop.folder / ".trueup").iterdir():
        if file.is_file() and file.name != ".gitignore":
            file.unlink()
    return shop


@pytest.fixture
def postgres_shop(postgres, tmp_path):
    return Shop.create(tmp_path / "shop", postgres.url)
