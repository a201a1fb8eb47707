"""The heavy suites: which have passed on the code as it is, and whose turn it is in CI.

Run as a program, it prints the suites for a CI run of this commit: the standing ones, and the heavy
one whose turn it is or that HEAVY names. As a pytest plugin, it marks each test with its suites,
notes in passed.json those that have passed, and can limit their time.
"""

import hashlib
import json
import os
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

import pytest

PASSED = Path("tests/services/passed.json")
STANDING = ("postgres", "browser", "api", "stories", "fresh")  # part of every CI run
SLOW_TO_START = (
    "trino",
    "spark",
    "airflow",
    "prefect",
    "dagster",
    "mysql",
    "snowflake",
    "bigquery",
    "gitea",
    "datahub",
    "llm",
    "dbt_latest",
)
HEAVY = (*SLOW_TO_START, "workers", "install", "sandbox")


def git(root, *arguments):
    return subprocess.check_output(["git", *arguments], cwd=root, text=True)


def digest(root):
    """Of every file that git would commit. A suite can import, start or read any of them."""
    listed = git(root, "ls-files", "-z", "--cached", "--others", "--exclude-standard")
    whole = hashlib.sha256()
    for name in sorted(set(listed.split("\0")) - {PASSED.as_posix()}):
        if (root / name).is_file():
            whole.update(f"{name}\0".encode() + hashlib.sha256((root / name).read_bytes()).digest())
    return whole.hexdigest()[:16]


def passed(root):
    return json.loads((root / PASSED).read_text())


def stale(root):
    now, noted = digest(root), passed(root)
    return [name for name in HEAVY if noted.get(name) != now]


def turn(commit, waiting):
    """CI keeps nothing between runs, so the commit's hash deals the turns."""
    names = waiting or HEAVY
    return names[int(commit, 16) % len(names)]


def main(root):
    waiting = stale(root)
    name = os.environ.get("HEAVY") or turn(git(root, "rev-parse", "HEAD"), waiting)
    if name not in HEAVY:
        sys.exit(f"HEAVY={name} names no heavy suite. They are: {' '.join(HEAVY)}")
    others = " ".join(other for other in waiting if other != name) or "none"
    print(f"Heavy suite of this run: {name}", file=sys.stderr)
    print(f"Not run, and not known to pass on this code: {others}", file=sys.stderr)
    print(*STANDING, name)


def pytest_addoption(parser):
    parser.addoption("--note-passed", action="store_true", help=f"update {PASSED}")
    parser.addoption(
        "--heavy-minutes",
        type=float,
        help="start no further test of a heavy suite once this long has been spent on them",
    )


def pytest_configure(config):
    if config.option.heavy_minutes is not None:
        config.pluginmanager.register(TimeLimit(config.option.heavy_minutes))
    if config.option.note_passed and not hasattr(config, "workerinput"):
        config.pluginmanager.register(Notes(config))


def suites_of(item):
    return {mark.name for mark in item.iter_markers()}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Marks whatever uses a server, before `-m` selects, so `make test` never needs one."""
    for item in items:
        for name in ("postgres", *SLOW_TO_START):
            if f"{name}_server" in getattr(item, "fixturenames", ()):
                item.add_marker(name)
        marks = suites_of(item)
        if marks & {*STANDING, *HEAVY}:
            item.add_marker("service")
        if server := next((name for name in SLOW_TO_START if name in marks), None):
            item.add_marker(pytest.mark.xdist_group(server))  # so that one process starts it
    # A plain `skip` mark is part of the code. Any other skip may depend on the machine.
    owed = [item for item in items if not item.get_closest_marker("skip")]
    sizes = Counter(name for item in owed for name in suites_of(item) if name in HEAVY)
    for item in owed:  # reports carry these from xdist's workers
        item.user_properties.append(("heavy", {n: sizes[n] for n in suites_of(item) if n in sizes}))


class TimeLimit:
    def __init__(self, minutes):
        self.minutes, self.spent = minutes, 0.0

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_protocol(self, item):
        marks = suites_of(item)
        # Most of the workers' tests carry PostgreSQL's marker too, and run only in their turn.
        if marks.isdisjoint(HEAVY) or (marks & {*STANDING} and "workers" not in marks):
            return (yield)
        if self.spent >= self.minutes * 60:
            item.add_marker(pytest.mark.skip(reason=f"Past {self.minutes:g} minutes."))
        # Where all processes share a suite, each has a share of the time.
        shared = marks.isdisjoint(SLOW_TO_START)
        processes = int(os.environ.get("PYTEST_XDIST_WORKER_COUNT", 1)) if shared else 1
        start = time.monotonic()
        try:
            return (yield)
        finally:
            self.spent += (time.monotonic() - start) * processes


class Notes:
    """A suite has passed if every one of its tests ran, and passed or failed as expected."""

    def __init__(self, config):
        self.root, self.digest = config.rootpath, digest(config.rootpath)
        self.sizes, self.good, self.failed = {}, Counter(), set()
        narrowing = ("file_or_dir", "ignore", "ignore_glob", "lf")
        self.all_collected = not any(config.getoption(option, None) for option in narrowing)

    def pytest_collectreport(self, report):
        self.all_collected &= report.passed

    def pytest_runtest_logreport(self, report):
        suites = dict(report.user_properties).get("heavy", {})
        self.sizes |= suites
        if report.failed:
            self.failed.update(suites)
        elif report.when == "call" and (report.passed or hasattr(report, "wasxfail")):
            self.good.update(suites.keys())

    def pytest_terminal_summary(self, terminalreporter):
        before = passed(self.root)
        noted = {name: at for name, at in before.items() if name not in self.failed}
        unchanged = digest(self.root) == self.digest
        for name, size in self.sizes.items():
            said = f"{name}: {self.good[name]} of {size} tests passed"
            if name in self.failed or self.good[name] < size:
                said += ", so it is not noted as passed"
            elif not self.all_collected:
                said += ", but it is not noted as passed, as not every file was collected"
            elif not unchanged:
                said += ", but it is not noted as passed, as a file changed during the run"
            else:
                noted[name] = self.digest
            terminalreporter.write_line(f"Heavy suite {said}.")
        if noted != before:
            (self.root / PASSED).write_text(json.dumps(noted, indent=2, sort_keys=True) + "\n")


if __name__ == "__main__":
    main(Path(__file__).parents[2])
