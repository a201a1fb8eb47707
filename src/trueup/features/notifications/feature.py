"""Has workers and scans send the messages that are due."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager
from functools import partial

from trueup.core.base import Progress
from trueup.features.notifications.manage import check_channel
from trueup.features.notifications.outbox import subscribe
from trueup.features.notifications.sender import Sender, notifying
from trueup.features.notifications.settings import NOTIFY
from trueup.store.transaction import Transaction
from trueup.workspace.config import Config
from trueup.workspace.feature import Background, Check, Feature
from trueup.workspace.workspace import Workspace


class Notifications(Feature):
    def attach(self, workspace: Workspace) -> None:
        subscribe(workspace)

    def around_command(self, workspace: Workspace, log: Progress) -> AbstractContextManager[None]:
        return notifying(workspace, log)

    def doctor_checks(self, config: Config) -> Iterator[Check]:
        for name in NOTIFY.of(config).channels:
            yield Check(f"channel {name}", "channel", partial(check_channel, name), needs="store")

    def background(self, log: Progress, stopping: Callable[[], bool]) -> Background:
        return Sender(log, stopping)

    def feed_cursors(self, config: Config, tx: Transaction) -> Iterable[int]:
        cursors = (tx.channel_state(name).cursor for name in NOTIFY.of(config).channels)
        return [cursor for cursor in cursors if cursor is not None]


FEATURE = Notifications()
