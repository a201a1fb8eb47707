"""Filling the outbox from the feed. A channel's messages commit together with its cursor."""

import secrets

from trueup.approve.status import is_under_way
from trueup.core.base import utc_now
from trueup.core.messages import Delivery, Message
from trueup.features.notifications.alerts import alerts_for
from trueup.features.notifications.news import News, news_for
from trueup.features.notifications.settings import NOTIFY, Channel
from trueup.store.task_queue import lock_name
from trueup.store.transaction import Transaction
from trueup.workspace.workspace import Workspace

_THREAD_REACH = 200  # messages searched for a person's thread, since that of scans never ends


def subscribe(workspace: Workspace) -> None:
    """A new channel hears of what happens from now on. Call it before making anything happen."""
    store, channels = workspace.store, NOTIFY.of(workspace.config).channels
    if not channels:
        return
    with store.reading() as tx:
        new = [name for name in channels if tx.channel_state(name).cursor is None]
    for name in new:
        with store.transaction() as tx:
            if tx.channel_state(name).cursor is None:
                tx.update_channel(name, cursor=tx.last_event())


def fill(workspace: Workspace, name: str) -> None:
    channel = NOTIFY.of(workspace.config).channels[name]
    with workspace.store.reading() as tx:
        if tx.channel_state(name).cursor == tx.last_event():
            return
    with workspace.store.transaction() as tx:
        cursor = tx.channel_state(name).cursor
        if cursor is None or _is_a_run_ending(workspace, tx):
            return
        events = tx.changes(after=cursor)
        if channel.pagerduty:
            for subject, message, alert in alerts_for(workspace, tx, name, events):
                tx.save_delivery(draft(name, None, subject, message).but(alert=alert))
        else:
            for news in news_for(workspace, tx, name, events):
                _address(workspace, tx, name, news)
        tx.update_channel(name, cursor=tx.last_event())


def _address(workspace: Workspace, tx: Transaction, name: str, news: News) -> None:
    channel = NOTIFY.of(workspace.config).channels[name]
    earlier = tx.deliveries(subject=news.subject, channel=name, last=_THREAD_REACH)
    threads = {delivery.recipient: delivery.thread for delivery in earlier}
    inside = _recipients(workspace, channel, news.but(reached=()))
    for recipient in _recipients(workspace, channel, news):
        message = news.message if recipient in inside else news.warning or news.message
        delivery = draft(name, recipient, news.subject, message)
        tx.save_delivery(delivery.but(thread=threads.get(recipient, delivery.key)))


def draft(channel: str, recipient: str | None, subject: str, message: Message) -> Delivery:
    key, now = secrets.token_hex(12), utc_now()
    return Delivery(
        channel=channel,
        recipient=recipient,
        subject=subject,
        message=message,
        key=key,
        thread=key,
        created_at=now,
        due_at=now,
    )


def _is_a_run_ending(workspace: Workspace, tx: Transaction) -> bool:
    """Its verdict and the end of its task are two commits, and belong in one message."""
    return any(
        task.kind == "run"
        and not is_under_way(tx, tx.proposal(task.subject))
        and workspace.store.is_locked(lock_name(task.id))
        for task in tx.tasks("running")
    )


def _recipients(workspace: Workspace, channel: Channel, news: News) -> list[str | None]:
    """Each person gets a mail of their own, so that one full mailbox holds nobody else up."""
    if not (names := channel.among(news.domains)):
        return []
    if not channel.email:
        return [None]
    domains = [workspace.config.domains[name] for name in names]
    people = [owner for domain in domains for owner in domain.owners]
    deputies = {person.casefold() for domain in domains for person in domain.escalate_to}
    people += [p for p in news.noticed if not channel.domains or p.casefold() in deputies]
    people += [*channel.email.also_to, *(news.reached if channel.email.reached_owners else ())]
    distinct: dict[str, str] = {}
    for person in people:
        distinct.setdefault(person.casefold(), person)
    return list(distinct.values())
