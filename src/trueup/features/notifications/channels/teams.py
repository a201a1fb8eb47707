"""Microsoft Teams, through a workflow that starts "When a Teams webhook request is received"."""

import re
from typing import Any

from trueup.core.messages import Message, SendError
from trueup.features.notifications.channels.posting import post

_ADVICE = 'Check that the workflow is on, and that "Anyone" can trigger it.'
_FAILED = re.compile(r"endpoint returned HTTP error (\d{3})")


def send(url: str, message: Message) -> None:
    body = [_line(message.headline, weight="bolder", size="medium"), _line(message.summary)]
    for section in message.sections:
        body.append(_line(section.label, "default", weight="bolder"))
        body += map(_line, section.lines)
    if not message.link:
        body.append(_line(message.action, "default"))
    body.append(_line(message.footer, "default", size="small"))
    button = {"type": "Action.OpenUrl", "title": message.action, "url": message.link}
    card = {
        "$schema": "http://adaptivecards.io/schemas/adaptive-card.json",
        "type": "AdaptiveCard",
        "version": "1.4",  # Workflows have been seen to refuse 1.5
        "body": body,
        "actions": [button] if message.link else [],
    }
    attachment = {
        "contentType": "application/vnd.microsoft.card.adaptive",
        "contentUrl": None,
        "content": card,
    }
    answer = post("Teams", url, {"type": "message", "attachments": [attachment]}, advice=_ADVICE)
    # A workflow answers with nothing. The older connector's URL takes the same card and answers
    # 200 whatever became of it: with `1`, or with the error as text.
    if failed := _FAILED.search(answer):
        status = failed[1]
        passing = status == "429" or status.startswith("5")
        said = f"Teams did not deliver it ({status})."
        raise SendError(said if passing else f"{said} {_ADVICE}", permanent=not passing)


def _line(text: str, spacing: str = "none", **style: str) -> dict[str, Any]:
    """Unlike a TextBlock, a TextRun reads no Markdown. It expands {{DATE(...)}}, in capitals."""
    text = text.replace("{{DATE", "{{date").replace("{{TIME", "{{time")
    run = {"type": "TextRun", "text": text, **style}
    return {"type": "RichTextBlock", "spacing": spacing, "inlines": [run]}
