import subprocess

import pytest
from web.servers import command, token_for

# Left out: the checks that take a 422 for a well-formed but senseless request as a fault.
CHECKS = (
    "not_a_server_error,status_code_conformance,content_type_conformance,"
    "response_schema_conformance,negative_data_rejection,ignored_auth,unsupported_method"
)


@pytest.mark.api
def test_schemathesis_finds_nothing(shop, home, trueup, tmp_path):
    shop.offer()
    trueup("approve PRP-1 --wait")
    shop.offer()
    token = token_for(home, role="admin", name="a name that no example has")
    with command(shop.folder, tmp_path / "log", "serve", "--no-worker") as server:
        done = subprocess.run(
            [
                *("schemathesis", "run", f"{server.url}/openapi.json", "--checks", CHECKS),
                *("--header", f"Authorization: Bearer {token}", "--seed", "1", "--no-color"),
                *("--max-examples", "15", "--phases", "examples,coverage,fuzzing"),
                # A stream never ends, and the other would end this run's own token.
                *("--exclude-operation-id", "follow_events"),
                *("--exclude-operation-id", "revoke_token"),
            ],
            cwd=_configured(tmp_path),
            capture_output=True,
            text=True,
        )
    assert done.returncode == 0, done.stdout[-6000:]


def _configured(folder):
    """No worker is up, so 503 is the documented answer of whatever needs the warehouse."""
    statuses = '[checks]\nnot_a_server_error.expected-statuses = ["2xx", "4xx", "503"]\n'
    rejected = 'negative_data_rejection.expected-statuses = ["4xx"]\n'
    (folder / "schemathesis.toml").write_text(statuses + rejected)
    return folder
