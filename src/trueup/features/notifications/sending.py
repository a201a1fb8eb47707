"""Sends the messages that are due on one channel."""

import os
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta
from functools import partial

from trueup.core.access import TRUEUP
from trueup.core.base import Progress, utc_now
from trueup.core.errors import BusyError, InputError
from trueup.core.messages import Delivery, SendError
from trueup.features.notifications.settings import NOTIFY, Channel
from trueup.store.transaction import Transaction
from trueup.workspace.workspace import Workspace

Send = Callable[[Delivery], None]


def transport(channel: Channel) -> Send:
    """Raises InputError if this process lacks the secret."""
    if settings := channel.email:
        from trueup.features.notifications.channels import mail

        password = _secret(settings.password_env) if settings.password_env else ""
        return lambda delivery: mail.send(settings, password, delivery)
    from trueup.features.notifications.channels import apprise, pagerduty, slack, teams, webhook

    if pager := channel.pagerduty:
        url = _safe(
            f"{pager.url.rstrip('/').removesuffix('/v2/enqueue')}/v2/enqueue", "`pagerduty.url`"
        )
        return partial(pagerduty.send, url, _secret(pager.routing_key_env).strip())
    variable: str = getattr(channel, channel.kind).url_env
    if channel.apprise:
        return apprise.sender(_secret(variable).strip(), variable)
    url = _safe(_secret(variable).strip(), variable)
    if signed := channel.webhook:
        key = webhook.signing_key(_secret(signed.secret_env).strip(), signed.secret_env)
        return partial(webhook.send, url, key)
    service = slack.send if channel.slack else teams.send
    return lambda delivery: service(url, delivery.message)


def _secret(variable: str) -> str:
    if not (secret := os.environ.get(variable)):
        raise InputError(f"{variable} is not set here. Export it where trueup sends from.")
    return secret


def _safe(url: str, holder: str) -> str:
    from trueup.connectors.http import is_url

    if not is_url(url):
        raise InputError(f"{holder} holds no https URL. Set it to the service's.")
    return url


MAX_ATTEMPTS = 12
_FIRST_WAIT, _LONGEST_WAIT = 10, 3600  # seconds


def send_due(
    workspace: Workspace, name: str, log: Progress, stopping: Callable[[], bool] = lambda: False
) -> None:
    """One process at a time, which keeps the order. The lock ends with its holder."""
    store = workspace.store
    with store.reading() as tx:
        if not _next(tx, name):
            return
    send = transport(NOTIFY.of(workspace.config).channels[name])
    with suppress(BusyError), store.lock(f"channel {name}", wait=0) as confirm:
        while not stopping():
            confirm()
            with store.transaction() as tx:
                if not (delivery := _next(tx, name)):
                    return
                # Counted first, so that an attempt which ends in a crash backs off as well.
                wait = min(_FIRST_WAIT * 3**delivery.attempts, _LONGEST_WAIT)
                due_at = utc_now() + timedelta(seconds=wait)
                delivery = delivery.but(attempts=delivery.attempts + 1, due_at=due_at)
                tx.save_delivery(delivery)
            error = attempt(send, delivery)
            with store.transaction() as tx:
                delivery = record(tx, delivery, error, last=delivery.attempts >= MAX_ATTEMPTS)
            if delivery.status == "failed":
                again = f"Then run `trueup notify retry {delivery.id}`."
                log(f"Gave up on {delivery.id} for {name}. {error} {again}")
            elif error:
                log(f"{delivery.id} for {name} will be tried again. {error}")
                if not error.alone:
                    return


def attempt(send: Send, delivery: Delivery) -> SendError | None:
    try:
        send(delivery)
    except SendError as error:
        return error
    except Exception as error:  # its own text could hold the secret
        return SendError(f"Sending hit a fault ({type(error).__name__}). Please report it.")
    return None


def record(tx: Transaction, delivery: Delivery, error: SendError | None, last: bool) -> Delivery:
    now = utc_now()
    if error is None:
        tx.update_channel(delivery.channel, last_success=now)
        delivery = delivery.but(status="sent", error=None, finished_at=now)
    else:
        tx.update_channel(delivery.channel, last_error=str(error), last_error_at=now)
        delivery = delivery.but(error=str(error))
        if error.wait:
            until = now + timedelta(seconds=error.wait)
            tx.update_channel(delivery.channel, paused_until=until)
            delivery = delivery.but(due_at=max(delivery.due_at, until))
        if last or error.permanent:
            delivery = delivery.but(status="failed", finished_at=now)
    delivery = tx.save_delivery(delivery)
    if delivery.status != "waiting":
        details = delivery.model_dump(include={"channel", "recipient", "subject", "error"})
        details |= {"headline": delivery.message.headline, "attempts": delivery.attempts}
        tx.audit(TRUEUP.name, f"notification.{delivery.status}", delivery.id, details)
    return delivery


def _next(tx: Transaction, name: str) -> Delivery | None:
    now, paused_until = utc_now(), tx.channel_state(name).paused_until
    if paused_until and now < paused_until:
        return None
    oldest: dict[tuple[str, str | None], Delivery] = {}
    for delivery in tx.deliveries(channel=name, status="waiting"):
        oldest.setdefault((delivery.subject, delivery.recipient), delivery)
    due = (delivery for delivery in oldest.values() if delivery.due_at <= now)
    # The least tried first, or a message that always fails would end every round.
    return min(due, key=lambda delivery: delivery.attempts, default=None)
