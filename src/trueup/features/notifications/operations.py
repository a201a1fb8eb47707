"""Operations on notification channels and the outbox."""

from trueup.core.base import Frozen, Progress, utc_now
from trueup.core.errors import InputError, RefusedError, suggest
from trueup.core.messages import Delivery
from trueup.core.settings import is_address
from trueup.features.notifications import manage, wording
from trueup.features.notifications.outbox import draft, subscribe
from trueup.features.notifications.sender import send_unless_a_worker_does
from trueup.features.notifications.sending import attempt, record, transport
from trueup.features.notifications.settings import NOTIFY, Channel
from trueup.operations.declare import operation
from trueup.workspace.workspace import Workspace, refusals_audited


class Channels(Frozen):
    channels: tuple[manage.ChannelInfo, ...]


@operation("GET /channels")
def list_channels(workspace: Workspace) -> Channels:
    """The notification channels, and how their messages have fared."""
    return Channels(channels=tuple(manage.channels(workspace)))


list_deliveries = operation(None)(manage.deliveries)


def _channel_named(workspace: Workspace, name: str) -> Channel:
    channels = NOTIFY.of(workspace.config).channels
    if name not in channels:
        hint = suggest(name, channels) or " Add it under `notify`."
        raise InputError(f"trueup.yml has no channel {name[:40]!r}.{hint}")
    return channels[name]


@operation(None, scope="its own")
def send_test(workspace: Workspace, name: str, to: str | None = None) -> Delivery:
    """From this process, in one attempt. A mail goes to `to`, or else to whoever asks."""
    channel = _channel_named(workspace, name)
    with refusals_audited(workspace, "notify", name):
        workspace.require("decide")
    recipient = (to or workspace.actor) if channel.email else None
    if recipient and not is_address(recipient):
        raise InputError(f"{recipient!r} is not an e-mail address. Give one with --to.")
    subscribe(workspace)
    send = transport(channel)
    delivery = draft(name, recipient, "test", wording.about_test(workspace, name)).but(attempts=1)
    with workspace.store.transaction() as tx:
        tx.audit(workspace.actor, "channel.tested", name, {"recipient": recipient})
    error = attempt(send, delivery)
    with workspace.store.transaction() as tx:
        return record(tx, delivery, error, last=True)


@operation(None, scope="its own")
def retry_delivery(workspace: Workspace, id: str, progress: Progress) -> Delivery:
    """Makes a message due now, with all its attempts ahead of it."""
    with refusals_audited(workspace, "notify", id[:60]), workspace.store.transaction() as tx:
        workspace.require("decide")
        delivery = tx.delivery(id)
        if delivery.status == "sent":
            raise RefusedError(f"{delivery.id} has been sent, so there is nothing to retry.")
        _channel_named(workspace, delivery.channel)
        [newest] = tx.deliveries(subject=delivery.subject, channel=delivery.channel, last=1)
        is_over = newest.alert and newest.alert.action != "acknowledge"
        if is_over and newest.id != delivery.id and newest.status == "sent":
            raise RefusedError(f"{newest.id} has set that alert since, and this would undo it.")
        tx.audit(workspace.actor, "notification.retried", delivery.id)
        tx.save_delivery(
            delivery.but(status="waiting", attempts=0, due_at=utc_now(), finished_at=None)
        )
    send_unless_a_worker_does(workspace, progress)
    with workspace.store.reading() as tx:
        return tx.delivery(id)
