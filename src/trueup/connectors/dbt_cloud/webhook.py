"""Reads the dbt platform's webhooks."""

import json
from collections.abc import Mapping

from trueup.connectors.signatures import require_same, signature, webhook_secret
from trueup.core.connection_settings import ConnectionSettings
from trueup.core.errors import InputError


def ended_run(
    name: str, settings: ConnectionSettings, headers: Mapping[str, str], body: bytes
) -> int | None:
    """The id of the run that has ended in the connection's environment. None for other events."""
    secret = webhook_secret(settings.webhook_secret_env, f"connections.{name}")
    require_same(headers.get("authorization", ""), signature(secret, body).removeprefix(b"sha256="))
    try:
        event = json.loads(body)
        # A failure is told twice, and `job.run.errored` does not wait for the artifacts.
        if event["eventType"] != "job.run.completed":
            return None
        run, environment = (int(event["data"][key]) for key in ("runId", "environmentId"))
    except (ArithmeticError, LookupError, RecursionError, TypeError, ValueError):
        raise InputError("This is no event of the dbt platform. Check the sender.") from None
    return run if environment == settings.environment else None
