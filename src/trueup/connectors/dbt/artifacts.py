"""Reading the JSON files that dbt writes, from disk or over HTTP."""

import json
import os
import time
from base64 import b64encode
from pathlib import Path
from typing import Any
from urllib.parse import SplitResult, unquote, urlsplit

from trueup.core.errors import InputError, UnavailableError
from trueup.core.files import AbsentError, read_bytes

MAX_BYTES = 512 * 2**20
TIMEOUT = 60.0


def locate(folder: str, name: str, base: Path) -> tuple[str, str]:
    """Where a file of a folder or URL is, and how to name it without a password or signature."""
    if "://" not in folder:
        directory = base / Path(folder).expanduser()
        if not directory.is_dir():
            raise InputError(
                f"{directory} is not a folder. In trueup.yml, set `artifacts` to the folder "
                "or URL that holds manifest.json."
            )
        return str(directory / name), str(directory / name)
    parts = _split(folder)
    parts = parts._replace(path=f"{parts.path.rstrip('/')}/{name}")
    return parts.geturl(), _public(parts)


def read_artifact(location: str, token_env: str | None = None) -> dict[str, Any]:
    """A manifest or run results, by path or by http(s) URL. `token_env` holds a URL's token."""
    is_url = "://" in location
    name, content = download(location, token_env) if is_url else (location, _read(location))
    if len(content) > MAX_BYTES:
        raise InputError(
            f"{name} is larger than {MAX_BYTES:,} bytes. Check that it is a dbt artifact."
        )
    try:
        document = json.loads(content)
    except (ValueError, RecursionError):
        document = None
    if not isinstance(document, dict):
        raise InputError(
            f"{name} is cut short, or is not a dbt artifact. If dbt is running, let it finish; "
            "otherwise run dbt again to rewrite the file."
        )
    return document


def _read(path: str) -> bytes:
    return read_bytes(Path(path).expanduser(), MAX_BYTES, "Check that it is a dbt artifact.")


def _split(url: str) -> SplitResult:
    try:
        return urlsplit(url)
    except ValueError:
        raise InputError("The artifact's URL is malformed. Check it.") from None


def _public(url: SplitResult) -> str:
    """A signed URL's query is a secret too."""
    return f"{url.scheme}://{url.netloc.rpartition('@')[2]}{url.path}"


def _token(variable: str, url: str, name: str) -> str:
    from trueup.connectors.http import is_url

    token = os.environ.get(variable, "").strip()
    if not (token and token.isascii() and token.isprintable()):
        raise InputError(f"{name} needs its token. Set {variable}.")
    if not is_url(url):
        raise InputError(f"The token for {name} would travel unencrypted. Use https.")
    return token


def download(url: str, token_env: str | None = None) -> tuple[str, bytes]:
    from http.client import HTTPException  # slow to import, and most artifacts are files
    from urllib.error import HTTPError
    from urllib.request import Request, urlopen

    parts = _split(url)
    login, _, host = parts.netloc.rpartition("@")
    name = _public(parts)
    if parts.scheme not in ("http", "https"):
        raise InputError(f"Cannot read {name}. Give a file's path, or an http or https URL.")
    request = Request(parts._replace(netloc=host).geturl())
    # Unredirected, so that neither secret follows a redirect to another host.
    if token_env:
        token = _token(token_env, request.full_url, name)
        request.add_unredirected_header("Authorization", f"Bearer {token}")
    elif login:
        token = b64encode(unquote(login).encode()).decode()
        request.add_unredirected_header("Authorization", f"Basic {token}")
    deadline = time.monotonic() + TIMEOUT
    content = bytearray()
    try:
        with urlopen(request, timeout=TIMEOUT) as response:
            while len(content) <= MAX_BYTES and (chunk := response.read1(2**20)):
                content += chunk
                if time.monotonic() > deadline:
                    raise TimeoutError("timed out")
    except HTTPError as error:
        refused = AbsentError if error.code == 404 else InputError
        kind = refused if error.code < 500 else UnavailableError
        raise kind(f"{name} answered {error.code}. Check the URL and your access to it.") from None
    except (OSError, HTTPException, ValueError) as error:
        reason = error if isinstance(error, OSError) else type(error).__name__
        raise UnavailableError(f"Cannot fetch {name}: {reason}. Check the URL and retry.") from None
    return name, bytes(content)
