import subprocess
from contextlib import contextmanager

import pytest
from stack import double as doubles
from stack.dbt_cloud_double import DbtCloudDouble
from stack.orchestrators import SECRET, VALUE, Harness

from trueup.core.connection_settings import ConnectionSettings
from trueup.core.external_systems import JobRequest

MARK = "stories"
_MODEL = """
def model(dbt, session):
    with open({notes!r}, "a") as notes:
        print({note!r}, file=notes)
    if {note!r} == "bad":
        print("password={secret}", flush=True)
        raise ValueError("cannot load '{value}'")
    return session.sql("select 1 as id")
"""


@contextmanager
def harness(request, folder):
    """A note is the name of the Python model that writes it."""
    project, notes = folder / "project", folder / "notes"
    (project / "models").mkdir(parents=True)
    (project / "dbt_project.yml").write_text("{name: jobs, profile: jobs}")
    for note in ("regular", "twice", "lost", "bad"):
        code = _MODEL.format(notes=str(notes), note=note, secret=SECRET, value=VALUE)
        (project / f"models/{note}.py").write_text(code)
    git = ["git", "-C", project, "-c", "user.name=Ann", "-c", "user.email=ann@example.com"]
    for words in (["init", "-q"], ["add", "."], ["commit", "-qm", "Add the models"]):
        subprocess.run([*git, *words], check=True)
    commit = subprocess.check_output([*git, "rev-parse", "HEAD"], text=True).strip()
    profiles = "jobs: {target: prod, outputs: {prod: {type: duckdb}}}"
    with DbtCloudDouble(project, profiles) as double, pytest.MonkeyPatch.context() as patch:
        patch.setenv("PLATFORM_TOKEN", doubles.SECRET)
        double.run(double.add_job("Nightly", "dbt run --select regular"))
        double.add_job("Monthly", "dbt build --vars '{months: 1}'")
        yield Harness(
            settings=ConnectionSettings(**double.settings, jobs={"nightly": {"dbt": {}}}),
            job="nightly",
            task="dbt run",
            notes=notes,
            writes="model.jobs.regular",
            acts=lambda method, path, body: path.endswith("/run/"),
            blocked={
                "no model": JobRequest(job="nightly", parameters={"commit": commit}),
                "needs a commit": JobRequest(job="nightly", parameters={"select": "twice"}),
                "--vars": JobRequest(job="monthly", parameters={"select": "a", "commit": commit}),
            },
            parameters=lambda note, fail: {"select": note, "commit": commit},
            backfills=False,
        )
