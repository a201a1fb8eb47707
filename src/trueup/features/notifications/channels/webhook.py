"""Any receiver of JSON, with a signature as the Standard Webhooks specification has it."""

import hmac
import json
import time
from base64 import b64decode, b64encode
from contextlib import suppress

from trueup.core.errors import InputError
from trueup.core.messages import Delivery
from trueup.features.notifications.channels.posting import post

_LEAST_BYTES = 24


def signing_key(secret: str, variable: str) -> bytes:
    with suppress(ValueError):
        if len(key := b64decode(secret.removeprefix("whsec_"), validate=True)) >= _LEAST_BYTES:
            return key
    raise InputError(
        f"{variable} must hold at least {_LEAST_BYTES} random bytes in base64. "
        "Make them with `openssl rand -base64 32`."
    )


def send(url: str, key: bytes, delivery: Delivery) -> None:
    message = delivery.message
    data = message.facts | message.model_dump(mode="json", exclude={"facts", "footer"})
    event = {"type": data.pop("type", "test"), "timestamp": delivery.created_at.isoformat()}
    body, now = json.dumps(event | {"data": data}).encode(), str(int(time.time()))
    signature = hmac.digest(key, f"{delivery.key}.{now}.".encode() + body, "sha256")
    headers = {
        "webhook-id": delivery.key,  # the same in each attempt
        "webhook-timestamp": now,
        "webhook-signature": f"v1,{b64encode(signature).decode()}",
    }
    post(
        "The webhook", url, body, headers, "Check its URL, and that both ends have the same secret."
    )
