"""Both stories, from the fault to a verified receipt."""

from datetime import date

import pytest
from web.servers import command

from trueup.admin.init import init
from trueup.cli import run
from trueup.demo.estates import ESTATES, create
from trueup.demo.tour import tour
from trueup.receipts.audit import verify
from trueup.scan.scan import scan
from trueup.tasks.decide import undo
from trueup.workspace.workspace import Workspace

LAST_DAY = date(2026, 3, 4)
CAUSES = {
    "lender": ("format_change", "source.lender.raw_payments.loan_payments", "account_ref"),
    "marketplace": ("early_run", "model.marketplace.int_deliveries", None),
}


@pytest.fixture(
    params=[
        pytest.param(None, id="duckdb", marks=pytest.mark.stories),
        pytest.param("postgres", marks=pytest.mark.postgres),
    ]
)
def url(request):
    return request.param and request.getfixturevalue("postgres").url


@pytest.mark.parametrize("name", ESTATES)
def test_a_story_reaches_a_verified_receipt_and_can_be_undone(name, url, tmp_path):
    done = tour(name, tmp_path / name, LAST_DAY, url)
    cause, estate = done.found.cause, done.estate
    assert (cause.kind, cause.asset, cause.column) == CAUSES[name]
    assert abs((cause.since - estate.fault_since).total_seconds()) < 900
    assert any(asset.startswith("exposure.") for asset in done.found.blast_radius)
    assert "hold_sync" in [proposal.kind for proposal in done.found.proposals]
    assert (done.receipt.verdict, done.closed.status) == ("passed", "resolved")
    assert bool(done.receipt.changes) == (name == "lender")
    assert estate.figures() == estate.truth

    with Workspace(estate.folder) as workspace:
        assert scan(workspace, estate.as_of).exit_status == 0
        assert undo(workspace, done.receipt.proposal).receipt.verdict == "passed"
        assert verify(workspace).ok
    assert estate.figures() != estate.truth


@pytest.mark.parametrize("name", ESTATES)
def test_a_healthy_estate_raises_nothing(name, url, tmp_path, monkeypatch):
    estate = create(name, tmp_path / name, last_day=LAST_DAY, postgres=url, seed=1)
    for variable, value in estate.env.items():
        monkeypatch.setenv(variable, value)
    estate.build()
    with Workspace(estate.folder) as workspace:
        init(workspace)
        report = scan(workspace, estate.as_of)
    assert (report.incidents, report.unreadable) == ((), {})


@pytest.mark.postgres
def test_a_demo_on_postgres_is_reopened_with_its_url(postgres, tmp_path, capsys):
    demo = ["demo", "--dir", str(tmp_path / "demo")]
    with command(tmp_path, tmp_path / "log", *demo, "--postgres", postgres.url):
        pass
    assert run([*demo, "--port", "0"]) == 2
    assert "Give the same --postgres" in capsys.readouterr().err
    again = command(tmp_path, tmp_path / "log", *demo, "--postgres", postgres.url)
    with again as server, server.browser() as pages:
        assert "numbers change in 1 model" in pages.get("/p/marketplace/pulls").text
        assert "This is a fault" in pages.get("/p/marketplace/why?asset=int_deliveries").text
