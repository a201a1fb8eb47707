"""The workflow of docs/scan-in-ci.md, each run in a fresh clone with only the cache kept."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from faults.shop import OWNER, Shop
from ruamel.yaml import YAML

from trueup.cli import run

pytestmark = pytest.mark.stories
PAGE = Path(__file__).parents[2] / "docs" / "scan-in-ci.md"
WORKFLOW = YAML().load(re.search(r"```yaml\n(.*?)```", PAGE.read_text(), re.DOTALL)[1])
EXPOSURES = """exposures:
  - {name: crm_sync, type: application, owner: {name: CRM}, depends_on: ["ref('revenue_daily')"]}
  - {name: traffic, type: dashboard, owner: {name: Web}, depends_on: ["ref('visits_daily')"]}
"""
CENTS = "update raw.orders set amount = amount * 100 where ordered_at >= '2026-05-17'"


class Runner:
    """Follows `if` as GitHub does, for the few conditions that the workflow has."""

    def __init__(self, shop, folder):
        self.shop, self.folder, self.cache = shop, folder, folder.with_name("cache.gpg")

    def __call__(self, decision="", key="a secret"):
        shutil.rmtree(self.folder, ignore_errors=True)
        home, checkout = self.folder / "home", self.folder / "checkout"
        home.mkdir(parents=True, mode=0o700)
        self.shop.git("clone", "-q", ".", str(checkout))
        given = {
            "${{ secrets.DBT_PROFILES }}": (self.shop.folder / "profiles.yml").read_text(),
            "${{ secrets.TRUEUP_STATE_KEY }}": key,
            "${{ inputs.decision }}": decision,
        }
        environment = os.environ | {
            "PATH": f"{os.environ['PATH']}{os.pathsep}{Path(sys.executable).parent}",
            "GNUPGHOME": str(home),
            "DBT_PROFILES_DIR": str(home / "dbt"),
            "GITHUB_STEP_SUMMARY": str(home / "summary.md"),
            "GITHUB_TRIGGERING_ACTOR": "ann",
        }
        (home / "summary.md").touch()
        passed, failed = set(), False
        for step in WORKFLOW["jobs"]["nightly"]["steps"]:
            condition, script = step.get("if", ""), step.get("run", "")
            if needed := re.search(r"steps\.(\w+)\.outcome", condition):
                is_due = needed[1] in passed
            else:
                is_due = not failed and (not condition or decision)
            if not is_due or script.startswith("pip install"):
                continue
            if "cache/restore" in step.get("uses", "") and self.cache.exists():
                shutil.copy(self.cache, checkout / step["with"]["path"])
            elif "cache/save" in step.get("uses", ""):
                shutil.copy(checkout / step["with"]["path"], self.cache)
            elif script:
                own = {name: given[value] for name, value in step.get("env", {}).items()}
                done = subprocess.run(
                    ["bash", "-eo", "pipefail", "-c", script], cwd=checkout, env=environment | own
                )
                failed |= bool(done.returncode)
                passed |= set() if done.returncode else {step.get("id")}
        subprocess.run(["gpgconf", "--kill", "gpg-agent"], env=environment, check=True)
        return (checkout / "synced").exists(), (home / "summary.md").read_text()


@pytest.fixture
def shop(tmp_path):
    shop = Shop.create(tmp_path / "shop")
    (shop.folder / "models" / "exposures.yml").write_text(EXPOSURES)
    return shop


def test_a_fault_holds_the_sync_until_an_owner_decides(shop, tmp_path):
    shop.edit("trueup.yml", OWNER, "ann@users.noreply.github.com")
    (shop.folder / "start_sync.sh").write_text("touch synced\n")
    (shop.folder / "start_sync.sh").chmod(0o755)
    shop.edit("profiles.yml", "shop.duckdb", str(shop.folder / "shop.duckdb"))  # it stays
    shop.git("add", "-f", "trueup.yml")
    shop.commit("Scan in CI", "2026-01-06T09:00:00Z")
    shop.sql(CENTS)
    nightly = Runner(shop, tmp_path / "runner")

    synced, summary = nightly()
    assert not synced and "**This job fails for INC-1.**" in summary
    assert "`unit_change` in `shop.orders.amount`" in summary and "no earlier scan" in summary
    kept = nightly.cache.read_bytes()
    assert nightly(key="another") == (False, "") and nightly.cache.read_bytes() == kept

    assert nightly("approve PRP-1") == (False, "") and nightly.cache.read_bytes() == kept

    synced, summary = nightly("accept INC-1")
    assert synced and summary.startswith("### trueup: no incidents")
    assert "no earlier scan" not in summary


def test_only_what_an_asset_reads_can_fail_its_job(shop, tmp_path, capsys):
    shop.configure(level=1)
    shop.sql(CENTS)
    assert shop.dbt("build") == 0

    def scan(*options):
        capsys.readouterr()
        status = run(["scan", "--json", "--project-dir", str(shop.folder), *options])
        return status, json.loads(capsys.readouterr().out or "{}").get("blocking")

    summary = tmp_path / "summary.md"
    assert scan("--reaching", "crm_sync") == (1, {"incidents": ["INC-1"], "unreadable": []})
    assert scan("--reaching", "traffic")[0] == scan("--fail-on", "critical")[0] == 0
    (shop.folder / "target/run_results.json").write_text("{")
    assert scan("--reaching", "traffic") == (3, {"incidents": [], "unreadable": ["dbt's results"]})
    assert scan("--reaching", "trafic", "--summary", str(summary))[0] == 2
    assert "Did you mean traffic" in summary.read_text()
