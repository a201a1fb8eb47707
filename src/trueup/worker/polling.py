"""Polls the connections between tasks, and helps with another worker's scan."""

import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from datetime import timedelta
from functools import partial

from trueup.core.base import Progress, utc_now
from trueup.core.errors import TrueupError
from trueup.scan.after_runs import poll_and_follow
from trueup.scan.parallel import help_with_scan
from trueup.store import external_systems
from trueup.workspace.feature import Poller
from trueup.workspace.workspace import Workspace


class Watch:
    def __init__(self, log: Progress) -> None:
        self._log = log
        self._threads: dict[tuple[str, str], tuple[float, threading.Thread]] = {}
        self._troubles: dict[tuple[str, str], str] = {}

    def start_round(self, workspace: Workspace) -> None:
        """Returns at once. Each poller has a thread, so that a slow one delays no other."""
        for poller in _pollers(workspace):
            key = workspace.store.project, poller.name
            began, thread = self._threads.get(key, (0.0, None))
            if not (thread and (thread.is_alive() or time.monotonic() - began < poller.every)):
                thread = threading.Thread(target=self._ask, args=(workspace, poller), daemon=True)
                self._threads[key] = time.monotonic(), thread
                thread.start()

    def wait(self) -> None:
        for _, thread in self._threads.values():
            thread.join()

    def _ask(self, workspace: Workspace, poller: Poller) -> None:
        key, trouble = (workspace.store.project, poller.name), poller.ask(workspace)
        if trouble is not None and trouble != self._troubles.get(key, ""):
            self._troubles[key] = trouble
            self._log(trouble or f"{poller.name} answers again.")


def _pollers(workspace: Workspace) -> Iterator[Poller]:
    for name, settings in workspace.config.connections.items():
        if every := settings.polled_every:
            yield Poller(name, every, partial(_poll, name, every))
    for feature in workspace.features:
        yield from feature.pollers(workspace.config)
    if workspace.store_url:
        yield Poller("Another worker's scan", 0.5, _help)


def _poll(name: str, every: float, workspace: Workspace) -> str | None:
    with suppress(TrueupError):  # the store is down, which the worker itself reports
        with workspace.store.reading() as tx:
            last = external_systems.polls(tx).get(name)
        if not last or utc_now() - last.at >= timedelta(seconds=0.9 * every):  # no other worker has
            return poll_and_follow(workspace, name)[0].trouble
    return None


def _help(workspace: Workspace) -> None:
    with suppress(TrueupError):  # the scan measures that share itself, and reports the cause
        help_with_scan(workspace)
