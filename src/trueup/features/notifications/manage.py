"""Shows the channels and the outbox."""

from datetime import datetime

from pydantic import JsonValue

from trueup.core.base import Frozen
from trueup.core.errors import InputError
from trueup.core.messages import Delivery
from trueup.features.notifications.sending import transport
from trueup.features.notifications.settings import NOTIFY, ChannelKind
from trueup.workspace.feature import Result, Shown
from trueup.workspace.workspace import Workspace


class ChannelInfo(Frozen):
    name: str
    kind: ChannelKind
    settings: dict[str, JsonValue]  # as in trueup.yml, which names secrets and holds none
    last_success: datetime | None
    last_error: str | None  # kept after a later success
    last_error_at: datetime | None
    waiting: int
    failed: int  # given up on


def channels(workspace: Workspace) -> list[ChannelInfo]:
    found = []
    with workspace.store.reading() as tx:
        for name, channel in NOTIFY.of(workspace.config).channels.items():
            settings = channel.model_dump(mode="json", by_alias=True, exclude_none=True)
            state = tx.channel_state(name)
            info = ChannelInfo(
                name=name,
                kind=channel.kind,
                settings=settings.pop(channel.kind) | settings,
                last_success=state.last_success,
                last_error=state.last_error,
                last_error_at=state.last_error_at,
                waiting=tx.count_deliveries(name, "waiting"),
                failed=tx.count_deliveries(name, "failed"),
            )
            found.append(info)
    return found


def check_channel(name: str, workspace: Workspace, shown: Shown) -> Result:
    """It sends nothing. Only a warning, since another machine may be the one that sends."""
    try:
        transport(NOTIFY.of(workspace.config).channels[name])
    except InputError as error:
        return "warning", str(error)
    [info] = (one for one in channels(workspace) if one.name == name)
    if info.last_error_at and (not info.last_success or info.last_error_at > info.last_success):
        return "warning", f"Its last message was not taken. {info.last_error}"
    return "ok", f"Its secret is set. `trueup notify test {name}` sends a message."


def deliveries(
    workspace: Workspace,
    subject: str | None = None,
    last: int = 50,
    before: int | None = None,
    *,
    status: str | None = None,
) -> list[Delivery]:
    """The `last` of those numbered below `before`, oldest first."""
    equal = {name: value for name, value in (("subject", subject), ("status", status)) if value}
    with workspace.store.reading() as tx:
        return tx.deliveries(last=last, before=before, **equal)
