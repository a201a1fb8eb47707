"""What an orchestrator brings to test_orchestrators.py.

A module `orchestrator_<name>.py` in this folder joins the suite. It has `MARK`, its pytest marker,
and `harness(request, folder)`, a context manager that yields a `Harness` once the job can run.

The job takes a `note` and whether to `fail`. Its one task appends the note to `notes` as a line.
To fail it then logs `password=<SECRET>` and raises `ValueError("cannot load '<VALUE>'")`.
"""

import time
from collections.abc import Callable
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace

import pytest
from stack.proxy import Proxy

from trueup.connectors.registry import open_orchestrator
from trueup.core.connection_settings import ConnectionSettings
from trueup.core.errors import UnavailableError
from trueup.core.external_systems import Dataset, JobRequest

SECRET, VALUE = "hunter2-of-the-job", "Ann Example"


@dataclass(frozen=True)
class Harness:
    settings: ConnectionSettings
    job: str
    task: str
    notes: Path
    writes: Dataset | str  # what the job is known to write, once it has run
    acts: Callable[[str, str, bytes], bool]  # from method, path and body: would it start a run?
    blocked: dict[str, JobRequest]  # requests that cannot run, by a word of their obstacle
    parameters: Callable[[str, bool], dict] = lambda note, fail: {"note": note, "fail": fail}
    backfills: bool = True

    def open(self, url=None):
        given = self.settings.model_dump(exclude_unset=True) | ({"url": url} if url else {})
        return open_orchestrator("jobs", ConnectionSettings(**given))

    def request(self, note, fail=False):
        return JobRequest(job=self.job, parameters=self.parameters(note, fail))

    def times(self, note):
        return self.notes.read_text().splitlines().count(note) if self.notes.exists() else 0


def eventually(find, timeout=240):
    deadline = time.monotonic() + timeout
    while not (found := find()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.5)
    return found


def ending(orchestrator, key, request):
    def ended():
        progress = orchestrator.progress(key, request)
        return progress if progress.state != "running" else None

    return eventually(ended)


@contextmanager
def cut_off(harness, *, arrives=True):
    """A line that dies at the first request that acts: once that is taken, or before.

    To the orchestrator that is also how a caller looks that was killed there. `held` gets a
    function that sends the request late.
    """

    def trouble(sent):
        if not cut.held and harness.acts(sent.method, sent.path, sent.content):
            if arrives and (answer := proxy.forward(sent))[0] >= 300:
                return answer  # as when its SQLite is locked
            cut.held.append(lambda: proxy.forward(sent))
        return iter([b"HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\n"]) if cut.held else None

    with Proxy(str(harness.settings.url)) as proxy:
        proxy.trouble, cut = trouble, SimpleNamespace(url=proxy.url, held=[])
        yield cut


def queue_cut_off(harness, key, request, arrives=True):
    with (
        cut_off(harness, arrives=arrives) as cut,
        closing(harness.open(cut.url)) as doomed,
        pytest.raises(UnavailableError),
    ):
        doomed.queue(key, request)
    return cut.held[0]
