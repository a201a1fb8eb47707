"""Signed notes, outside the database, of how far the audit log had come.

A chain alone cannot show that its tail was cut or that all of it was rewritten.
"""

from collections.abc import Sequence
from pathlib import Path

from trueup.domain.records import AuditEntry
from trueup.store.keys import Keys, SignatureError

PAYLOAD_TYPE = "application/vnd.trueup.checkpoint.v1+json"


class Checkpoints:
    def __init__(self, path: Path, keys: Keys) -> None:
        self._path = path
        self._keys = keys

    def add(self, entry: AuditEntry) -> None:
        # Earlier lines stay, or the next honest entry would vouch for a rewritten past.
        note = {"project": entry.project, "size": entry.number, "hash": entry.hash}
        line = self._keys.sign(PAYLOAD_TYPE, note)
        with self._path.open("a", encoding="utf-8") as file:
            file.write(line + "\n")

    def read(self) -> tuple[list[tuple[int, str]], list[str]]:
        """The size and hash in each sound checkpoint, and what is wrong with the others."""
        sound, problems = [], []
        text = self._path.read_text("utf-8", "replace") if self._path.exists() else ""
        for number, line in enumerate(text.splitlines(), 1):
            try:
                note = self._keys.verify(PAYLOAD_TYPE, line)
                sound.append((note["size"], note["hash"]))
            except SignatureError as error:
                problems.append(f"Line {number} of {self._path.name} {error}.")
        return sound, problems


def chain_problems(log: Sequence[AuditEntry], checkpoints: Sequence[tuple[int, str]]) -> list[str]:
    problems = []
    number, previous = 0, ""
    for entry in log:
        if entry.rehash() != entry.hash:
            problems.append(f"Entry {entry.number} was edited or moved: its hash does not match.")
        elif (entry.number, entry.previous) != (number + 1, previous):
            problems.append(f"Entry {entry.number} does not follow from the entry before it.")
        number, previous = entry.number, entry.hash
    hashes = {entry.number: entry.hash for entry in log}
    if (signed := max((size for size, _ in checkpoints), default=0)) > number:
        problems.append(f"The log was cut: it ends at entry {number}, but {signed} were signed.")
    if rewritten := [size for size, hash in checkpoints if hashes.get(size, hash) != hash]:
        problems.append(f"The log was rewritten: entry {min(rewritten)} is not the one signed.")
    if log and not checkpoints:
        problems.append("No signed checkpoint vouches for the log: the file of them is missing.")
    return problems
