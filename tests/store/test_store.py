import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import text

from trueup.core.base import utc_now
from trueup.core.errors import BusyError, InputError, RefusedError, UnavailableError
from trueup.core.incidents import Cause, Incident, IncidentOutline
from trueup.core.plans import Proposal
from trueup.core.records import Halt
from trueup.store import tables
from trueup.store.checkpoints import chain_problems
from trueup.store.database import Store

INCIDENT = Incident(summary="naïve \x00", symptoms=(), cause=Cause(kind="unknown", asset="a"))
HOLDER = """
import pathlib, sys
from trueup.store.database import Store
with Store(pathlib.Path(sys.argv[1]), "shop", sys.argv[2]).lock("scan", 0):
    print("alembic" in sys.modules, flush=True)
    input()
"""


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=pytest.mark.postgres)])
def url(request):
    return request.getfixturevalue("postgres").url if request.param == "postgres" else None


@pytest.fixture
def store(tmp_path, url):
    with closing(Store(tmp_path, "shop", url)) as store:
        yield store


def test_an_outline_follows_its_incident_and_an_older_store_needs_none(store):
    cause = INCIDENT.cause.but(ruled_out=("a deploy",))
    with store.transaction() as tx:
        first, second = (tx.save_incident(INCIDENT.but(cause=cause)) for _ in range(2))
        second = tx.save_incident(second.but(status="resolved", blast_radius=("b",)))
        tx.forget("incident outlines", "1")
        lean = IncidentOutline(**dict(second.but(cause=INCIDENT.cause)))
        assert tx.outlines() == [IncidentOutline(**dict(first)), lean]
        assert tx.outlines(statuses=["resolved"]) == tx.outlines(touching=["b"]) == [lean]
        assert [one.id for one in tx.outlines(last=1, before=2)] == [first.id]
        assert (tx.incidents(ids=[second.id]), tx.incidents(ids=[])) == ([second], [])
        fix = tx.save_proposal(Proposal(incident=first.id, kind="code_change", title="t"))
        other = tx.save_proposal(Proposal(incident=second.id, kind="rerun", title="code_change"))
        assert (tx.code_changes(), tx.proposals_of([second])) == ([fix], {second.id: [other]})


def test_records_are_numbered_and_come_back_as_saved(store):
    with store.transaction() as tx:
        first, second = tx.save_incident(INCIDENT), tx.save_incident(INCIDENT)
        tx.save_incident(second.but(status="resolved"))
        proposal = tx.save_proposal(Proposal(incident=first.id, kind="rerun", title="t"))
        tx.remember("schema", "a", [1])
        tx.remember("schema", "a", {"b": None})
        tx.remember("schema", "gone", 1)
        tx.forget("schema", "gone")
    with store.transaction() as tx:
        assert (first.id, second.id, proposal.id) == ("INC-1", "INC-2", "PRP-1")
        assert tx.incidents(open_only=True) == [first] == [tx.incident("inc-1")]
        assert (tx.proposals(first.id), tx.proposals(second.id)) == ([proposal], [])
        assert tx.recall("schema") == {"a": {"b": None}}
        for id in ("PRP-2", "INC-1", "PRP-" + "9" * 30, ""):
            with pytest.raises(InputError, match="trueup incidents"):
                tx.proposal(id)
        tx.save_proposal(proposal.but(status="rejected"))
        with pytest.raises(RefusedError, match="cannot become approved"):
            tx.save_proposal(proposal.but(status="approved"))


def test_a_record_and_its_audit_entry_roll_back_together(store):
    with pytest.raises(ZeroDivisionError), store.transaction() as tx:
        tx.audit("me", "opened", tx.save_incident(INCIDENT).id, {})
        raise ZeroDivisionError
    with store.transaction() as tx:
        assert tx.incidents() == tx.audit_log() == []


def test_projects_share_nothing_but_the_halt(store, tmp_path, url):
    with store.transaction() as tx:
        tx.audit("me", "opened", tx.save_incident(INCIDENT).id, {})
        tx.remember("schema", "a", 1)
        tx.set_halt(Halt(by="me", at=utc_now()))
    with closing(Store(tmp_path, "other", url)) as other, other.transaction() as tx:
        assert (tx.incidents(), tx.audit_log(), tx.recall("schema")) == ([], [], {})
        assert tx.halt().by == "me"


def test_racing_writers_of_a_new_store_keep_one_chain(tmp_path, url):
    def write(_):
        with closing(Store(tmp_path, "shop", url)) as store, store.transaction() as tx:
            tx.audit("me", "opened", tx.save_incident(INCIDENT).id, {})
            return tx.audit_log()

    with ThreadPoolExecutor(4) as pool:
        log = max(pool.map(write, range(8)), key=len)
    assert [entry.subject for entry in log] == [f"INC-{n}" for n in range(1, 9)]
    assert chain_problems(log, [(8, log[-1].hash)]) == []


def test_migrations_give_the_declared_tables_and_a_newer_store_is_refused(store, tmp_path, url):
    with store._engine.begin() as connection:
        context = MigrationContext.configure(
            connection, opts={"version_table": tables.VERSION_TABLE}
        )
        assert context.get_current_revision() == tables.REVISION
        assert compare_metadata(context, tables.metadata) == []
        connection.execute(text("update trueup_version set version_num = '9999'"))
    with pytest.raises(InputError, match="newer trueup"):
        Store(tmp_path, "shop", url)


def test_a_lock_dies_with_its_holder_who_never_imported_alembic(store, tmp_path, url):
    command = [sys.executable, "-c", HOLDER, str(tmp_path), url or ""]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert holder.stdout.readline() == b"False\n"
        with store.lock("other", 0), pytest.raises(BusyError), store.lock("scan", 0):
            pass
        holder.kill()
    with store.lock("scan", 5) as confirm:
        confirm()


def test_a_lost_connection_is_a_lost_lock(tmp_path, postgres):
    end = "select pg_terminate_backend(pid, 5000) from pg_locks where locktype = 'advisory'"
    here = " and database = (select oid from pg_database where datname = current_database())"
    with closing(Store(tmp_path, "shop", postgres.url)) as store, store.lock("scan", 0) as confirm:
        with store._engine.begin() as connection:
            connection.execute(text(end + here))
        with pytest.raises(UnavailableError, match="a lock with it"):
            confirm()


def test_a_wrong_database_is_explained_without_the_password(tmp_path, postgres):
    with pytest.raises(UnavailableError, match="TRUEUP_STORE_URL") as raised:
        Store(tmp_path, "shop", postgres.url.replace(postgres.dbname, "absent"))
    assert postgres.password not in str(raised.value)


@pytest.mark.parametrize(
    "bad", ["mysql://u:hunter2@db/x", "hunter2", "postgres://u:a@hunter2@db/x"]
)
def test_a_bad_url_is_not_echoed(tmp_path, bad):
    with pytest.raises(InputError) as raised:
        Store(tmp_path, "shop", bad)
    assert "hunter2" not in str(raised.value)


def test_a_damaged_file_is_explained(tmp_path):
    (tmp_path / "store.db").write_text("not a database" * 100)
    with pytest.raises(UnavailableError, match="move it away"):
        Store(tmp_path, "shop")
