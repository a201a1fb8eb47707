"""Installed away from the checkout, trueup has all of its files."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = [pytest.mark.install, pytest.mark.usefixtures("plain_dbt")]
ROOT = Path(__file__).parents[2]


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def installed(requirement, folder):
    run("uv", "venv", "--python", sys.executable, folder / "env")
    python, locked = folder / "env/bin/python", ROOT / "requirements.lock"
    run("uv", "pip", "install", "--compile-bytecode", "--python", python, "-c", locked, requirement)
    return folder / "env/bin/trueup"


def test_the_demo_runs_from_a_wheel(tmp_path):
    run("uv", "build", "--wheel", "--out-dir", tmp_path, ROOT)
    trueup = installed(f"trueup[demo] @ {next(tmp_path.glob('*.whl')).as_uri()}", tmp_path)
    env = {**os.environ, "PATH": os.defpath}  # so that the checkout's own dbt is out of reach
    output = run(trueup, "demo", "--no-serve", "--json", "--dir", "estates", cwd=tmp_path, env=env)
    incidents = json.loads(output)["incidents"]
    assert [(i["cause"]["kind"], i["status"]) for i in incidents] == [
        ("format_change", "resolved"),
        ("early_run", "resolved"),
    ]


def test_a_git_install_without_dbt_says_how_to_get_it(tmp_path):
    trueup = installed(f"trueup @ git+{ROOT.as_uri()}", tmp_path)
    env = {**os.environ, "PATH": os.defpath}
    command = [trueup, "demo", "--dir", "estates"]
    done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
    assert done.returncode == 2
    assert "trueup[demo]" in done.stderr
