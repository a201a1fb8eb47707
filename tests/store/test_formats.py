"""Each folder under formats/ is a `.trueup/` as that revision of the store wrote it."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from control.conftest import shop, trueup

from trueup.app.dispatch import adopt_approved

__all__ = ["shop", "trueup"]


@pytest.mark.parametrize(
    "saved", sorted(Path(__file__).with_name("formats").iterdir()), ids=lambda path: path.name
)
def test_an_older_store_opens_whole(shop, trueup, saved):
    state = shutil.copytree(saved, shop.folder / ".trueup", dirs_exist_ok=True)
    with closing(sqlite3.connect(state / "store.db")) as database:
        database.executescript((saved / "store.sql").read_text())
    [incident] = trueup("incidents")["incidents"]
    assert [p["status"] for p in incident["proposals"]] == ["approved", "pending"]
    assert [r["verified"] for r in trueup("receipts")["receipts"]] == [True, True]
    assert trueup("audit verify")["status"] == "verified"
    assert trueup("ladder")["domains"][0]["classes"][0]["undone"] == 1
    with shop.open() as workspace:
        adopt_approved(workspace)
        with workspace.store.reading() as tx:
            assert tx.grant("PRP-3").digest == incident["proposals"][0]["digest"]
            assert [task.subject for task in tx.tasks("queued")] == ["PRP-3"]
