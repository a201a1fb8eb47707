"""Reading a text file that may have passed through an editor or a PowerShell redirect."""

import json
from pathlib import Path

from trueup.domain.errors import InputError


def read_text(path: Path, max_bytes: int) -> str:
    try:
        with path.open("rb") as file:
            content = file.read(max_bytes + 1)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    if len(content) > max_bytes:
        raise InputError(f"{path} is larger than {max_bytes:,} bytes. Is it the right file?")
    return content.decode(json.detect_encoding(content), "replace").replace("\r\n", "\n")
