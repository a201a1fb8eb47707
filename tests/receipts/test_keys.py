import errno
import os
import shutil
from pathlib import Path


def test_a_receipt_by_another_key_is_listed_as_unverified_until_that_is_trusted(here, there):
    there.sign()
    assert here.json("keys")["keys"] == []
    shutil.copy(there.folder / ".trueup/store.db", here.folder / ".trueup")
    here.sign()
    theirs = there.json("keys export")["id"]

    assert [r["verified"] for r in here.json("receipts")["receipts"]] == [False, True]
    for said in (
        here.text("receipts"),
        here.text("receipts RCP-1", 1),
        here.text("receipts RCP-1 --format html", 1),
        here.problems(),
    ):
        assert theirs[:16] in said and "keys trust" in said

    Path("theirs.pem").write_text(there.text("keys export"), "utf-16", newline="\r\n")
    for _ in range(2):
        here.text("keys trust theirs.pem")
    keys = {key["id"]: key["signs"] for key in here.json("keys")["keys"]}
    assert keys == {theirs: False, here.json("keys export")["id"]: True}
    assert "signs here" in here.text("keys")
    here.text("receipts RCP-1")
    here.text("audit verify")
    assert "not an Ed25519 public key" in here.text("keys trust here/dbt_project.yml", 2)


def test_folders_come_from_the_settings_and_then_the_environment(here, tmp_path, monkeypatch):
    here.configure(keys_dir="../mount/keys", checkpoints_dir="../mount/checkpoints")
    here.log()
    assert (tmp_path / "mount/keys/signing.key").stat().st_mode & 0o777 == 0o600
    assert len(list(tmp_path.glob("mount/checkpoints/*"))) == 1 and not here.checkpoint_files()
    monkeypatch.setenv("TRUEUP_KEYS_DIR", "other")
    assert here.json("keys")["folder"] == str(here.folder / "other")


def test_a_read_only_mount_needs_only_the_private_key(here, monkeypatch):
    def refuse(*_):
        raise OSError(errno.EROFS, os.strerror(errno.EROFS))

    here.text("keys export")
    next(here.folder.glob(".trueup/keys/*.pub")).unlink()
    monkeypatch.setattr(os, "link", refuse)
    here.sign()
    assert here.json("audit verify")["status"] == "verified"
