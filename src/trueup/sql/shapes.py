"""Describing values without showing them."""

import re
from collections.abc import Iterable

from trueup.sql.build import Node, fill

UUID = "^[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}$"
HEX = "^[0-9a-fA-F]{16,}$"
_NAMED = {"<uuid>": UUID, "<hex>": HEX}


def text(value: Node) -> Node:
    return fill("cast($v as text)", v=value)


def shape(value: Node) -> Node:
    """`AA9999` for `LN0042`. UUIDs and hashes, whose letters fall anywhere, are named instead."""
    return fill(
        """case when regexp_matches($v, $uuid) then '<uuid>'
                when regexp_matches($v, $hex) and regexp_matches($v, '[a-fA-F]') then '<hex>'
                else left(translate(regexp_replace($v, '[^ -~]', '?', 'g'), $plain, $masked), 60)
           end""",
        v=text(value),
        uuid=UUID,
        hex=HEX,
        plain="ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789",
        masked="A" * 26 + "a" * 26 + "9" * 10,
    )


def pattern(shapes: Iterable[str], *, exact: bool = True) -> str:
    """A regular expression for these shapes. Unless `exact`, runs may have any length."""
    classes = {"A": "[A-Z]", "a": "[a-z]", "9": "[0-9]", "?": "."}

    def run(match: re.Match[str]) -> str:
        char, length = match[1], len(match[0])
        plain = char if char.isalnum() or char in " -_:/#@" else f"[{re.escape(char)}]"
        if not exact and char in classes:
            return classes[char] + "+"
        return classes.get(char, plain) + (f"{{{length}}}" if length > 1 else "")

    options = [_NAMED[s][1:-1] if s in _NAMED else re.sub(r"(.)\1*", run, s) for s in shapes]
    return f"^({'|'.join(dict.fromkeys(options))})$"


def in_words(shape_name: str) -> str:
    return {"<uuid>": "UUIDs", "<hex>": "hashes"}.get(shape_name, f"shaped like '{shape_name}'")
