"""Slack, through an app's incoming webhook."""

from html import escape
from typing import Any

from trueup.core.messages import Message, SendError
from trueup.features.notifications.channels.posting import post


def send(url: str, message: Message) -> None:
    if post("Slack", url, _payload(message)).strip() != "ok":
        raise SendError(
            "The answer was not Slack's `ok`. Use the URL of an app's incoming webhook.",
            permanent=True,
        )


def _payload(message: Message) -> dict[str, Any]:
    # A link, since a button would post to the app's request URL, which a webhook's app lacks.
    link = {"type": "link", "url": message.link, "text": message.action, "style": {"bold": True}}
    return {
        "text": escape(message.title, quote=False),  # for the phone's lock screen
        "mrkdwn": False,
        "unfurl_links": False,
        "unfurl_media": False,
        "blocks": [
            _block(_text(message.headline, bold=True), _text(f"\n{message.summary}")),
            *(
                _block(_text(section.label, bold=True), _text("\n" + "\n".join(section.lines)))
                for section in message.sections
            ),
            _block(link if message.link else _text(message.action)),
            _block(_text(message.footer, italic=True)),
        ],
    }


def _block(*elements: dict[str, Any]) -> dict[str, Any]:
    """In rich text a mention is an element of its own, and mrkdwn has no escape for * or _."""
    return {"type": "rich_text", "elements": [{"type": "rich_text_section", "elements": elements}]}


def _text(text: str, **style: bool) -> dict[str, Any]:
    return {"type": "text", "text": text} | ({"style": style} if style else {})
