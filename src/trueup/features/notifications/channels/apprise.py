"""Any service that Apprise reaches, such as Discord, Telegram, ntfy or Opsgenie."""

import logging
from collections.abc import Callable

from trueup.core.errors import InputError
from trueup.core.messages import Delivery, SendError
from trueup.features.notifications.channels.posting import TIMEOUT

logging.getLogger("apprise").propagate = False  # it logs URLs and the answers to them


def sender(url: str, variable: str) -> Callable[[Delivery], None]:
    try:
        from apprise import Apprise
    except ImportError:
        raise InputError("This channel needs Apprise. Install trueup[apprise].") from None
    service = Apprise()
    # With several, one that fails would have the others told again at each attempt.
    if not service.add(url) or len(service) != 1:
        raise InputError(f"{variable} must hold one URL that Apprise knows. Correct it.")

    def send(delivery: Delivery) -> None:
        message = delivery.message
        if not service.notify(message.body, message.headline, body_format="text", timeout=TIMEOUT):
            # Apprise does not say whether a failure will last, so each is tried again.
            raise SendError(
                f'It was not taken. For the reason, run `apprise -vv -b test "${variable}"`.'
            )

    return send
