"""PagerDuty, through its Events API v2."""

from typing import Any

from trueup.core.messages import Alert, Delivery, Message, SendError
from trueup.features.notifications.channels.posting import post

_SEVERITIES = {"critical": "critical", "high": "error", "medium": "warning", "low": "info"}
_ADVICE = "Check that the key is that of an Events API v2 integration, in the region of `url`."


def send(url: str, routing_key: str, delivery: Delivery) -> None:
    """A test has no alert of its own, so one is opened and resolved."""
    test = (Alert(action=action, key=delivery.key) for action in ("trigger", "resolve"))
    for alert in [delivery.alert] if delivery.alert else test:
        event = {"routing_key": routing_key, "event_action": alert.action, "dedup_key": alert.key}
        details = _trigger(delivery.message) if alert.action == "trigger" else {}
        if '"success"' not in post("PagerDuty", url, event | details, advice=_ADVICE):
            raise SendError("The answer was not PagerDuty's. Check `url` and any proxy.")


def _trigger(message: Message) -> dict[str, Any]:
    facts = message.facts
    details = {section.label: "\n".join(section.lines) for section in message.sections}
    payload = {
        "summary": message.title,  # two lines of 400 bytes, within the 1,024 characters allowed
        "severity": _SEVERITIES[str(facts.get("severity") or "medium")],
        "source": facts.get("asset") or facts.get("project") or "trueup",
        "component": facts.get("column"),
        "group": facts.get("project"),
        "class": facts.get("cause"),
        "custom_details": details | ({} if message.link else {"Next": message.action}),
    }
    event: dict[str, Any] = {"payload": {k: v for k, v in payload.items() if v}, "client": "trueup"}
    if message.link:
        link = {"href": message.link, "text": message.action}
        event |= {"client_url": message.link, "links": [link]}
    return event
