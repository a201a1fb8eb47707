import base64
import json
import sqlite3
from contextlib import closing

import pytest
from control.shop import OWNER
from cryptography.hazmat.primitives.serialization import load_pem_public_key

from trueup.cli import run


def tamper(shop, script):
    with closing(sqlite3.connect(shop.folder / ".trueup/store.db")) as store:
        store.executescript(script)


def test_a_receipt_tells_the_whole_story_and_verifies_offline(shop, trueup, capsys):
    change, id = shop.propose_edits(), shop.propose(title="[bold]Rebuild\x1b[2J")
    with shop.open() as workspace, workspace.store.transaction() as tx:
        tx.save_proposal(tx.proposal(change).but(status="done", commit="abc123"))
        plan_digest = tx.proposal(id).plan.digest
    trueup(f"approve {id} --wait")

    [receipt] = trueup("receipts")["receipts"]
    assert all(trueup(f"receipts {x}")["receipts"] == [receipt] for x in ("rcp-1", id, "INC-1"))
    assert trueup(f"receipts {change}")["receipts"] == []
    assert "no receipt RCP-2" in trueup("receipts RCP-2", 2)["error"]
    assert (receipt["approver"], receipt["plan_digest"]) == (OWNER, plan_digest)
    assert receipt["changes"] == [{"proposal": change, "diff": receipt["diff"], "commit": "abc123"}]
    assert receipt["undo"]["backups"] == ['trueup_backup.Sales "1"']

    keys, envelope = shop.folder / ".trueup/keys", receipt["envelope"]
    assert (keys / "signing.key").stat().st_mode & 0o777 == 0o600
    payload = base64.b64decode(envelope["payload"])
    signed = b"DSSEv1 28 application/vnd.in-toto+json %d %b" % (len(payload), payload)
    public = load_pem_public_key(next(keys.glob("*.pub")).read_bytes())
    public.verify(base64.b64decode(envelope["signatures"][0]["sig"]), signed)
    assert json.loads(payload)["subject"][0]["digest"] == {"sha256": plan_digest}

    assert run(["--project-dir", str(shop.folder), "receipts", id]) == 0
    text = capsys.readouterr().out
    for part in ("[bold]Rebuild\\x1b", "2 rows are missing", "1 before, 3 after", f"undo {id}"):
        assert part in text


@pytest.mark.parametrize(
    ("script", "problem"),
    [
        ("update trueup_audit set actor = 'x' where number = 1", "Entry 1 was edited"),
        ("delete from trueup_audit where number = 3", "Entry 4 does not follow"),
        ("delete from trueup_audit where number > 5", "was cut"),
        ("delete from trueup_audit; delete from trueup_receipts", "was cut"),
        (
            "update trueup_audit set number = -number where number in (2, 3);"
            "update trueup_audit set number = 5 + number where number < 0",
            "Entry 2 was edited or moved",
        ),
        ("delete from trueup_receipts", "has been removed"),
        ("update trueup_receipts set body = replace(body, 'eyJ', 'eyK')", "match its signature"),
    ],
)
def test_verify_catches_tampering(shop, trueup, script, problem):
    trueup(f"approve {shop.propose()} --wait")
    tamper(shop, script)
    assert problem in " ".join(trueup("audit verify", 1)["problems"])


def test_a_rewritten_chain_stays_caught_after_honest_entries(shop, trueup):
    trueup("stop")
    with shop.open() as workspace, workspace.store.transaction() as tx:
        forged = tx.audit_log()[0].but(actor="x").rehash()
    tamper(shop, f"update trueup_audit set actor = 'x', hash = '{forged}'")
    trueup("resume")
    [problem] = trueup("audit verify", 1)["problems"]
    assert "rewritten" in problem
    next((shop.folder / ".trueup").glob("checkpoints-*")).unlink()
    assert "No signed checkpoint" in trueup("audit verify", 1)["problems"][0]
