"""The groups in which `trueup --help` and the manual list the commands."""

from collections.abc import Collection, Iterator
from typing import Any

from typer.core import TyperGroup

_GROUPS = {
    "Start here": "init scan why review demo doctor",
    "Incidents": "incidents inbox accept dismiss reopen ack",
    "Fixes": "proposals approve reject reconsider propose undo stop resume backups",
    "Catalog": "lineage impact explain coverage scores check suggest note facts contracts",
    "Trust": "receipts verify audit keys ladder drill backtest",
    "Running trueup": "serve worker mcp tasks cancel replay token notify store",
    "Other systems": "poll openlineage pulls datahub relay",
    "Stewardship": "privacy access spend models parity migrate",
    "Questions": "metrics ask chats skills fix",
}


def grouped(names: Collection[str]) -> Iterator[tuple[str, list[str]]]:
    """A feature's commands may be absent, and a new one's come last."""
    groups = {title: own.split() for title, own in _GROUPS.items()}
    placed = {name for own in groups.values() for name in own}
    for title, own in (groups | {"More": sorted({*names} - placed)}).items():
        if present := [name for name in own if name in names]:
            yield title, present


class GroupedHelp(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        width = max(map(len, self.commands))
        for title, names in grouped(self.commands):
            with formatter.section(title):
                lines = (self.commands[name].get_short_help_str(200) for name in names)
                formatter.write_dl(list(zip((n.ljust(width) for n in names), lines, strict=True)))
