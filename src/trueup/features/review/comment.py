"""A review as the one comment on its pull request, and as a status."""

from collections.abc import Callable, Iterable, Iterator

from trueup.core.markdown import block, code, link, plain, table
from trueup.core.text import counted
from trueup.features.pull_requests.git_hosts.types import Status
from trueup.features.review.review import Review
from trueup.features.review.types import Diff, EditedLine, Remark
from trueup.features.review.wording import (
    counts,
    differences,
    headline,
    movements,
    place,
    remarks_on,
    shift,
)
from trueup.measure.wording import figure, listed, short

Linker = Callable[[str, int | None], str | None]
_DIFFS = 6  # shown in full
_ROOM = 55_000  # characters, which leaves some for the repair's line and the footer


def verdict(report: Review) -> tuple[Status, str]:
    errors = sum(one.severity == "error" for one in report.findings)
    found = {"error": errors, "warning": len(report.findings) - errors}
    said = [counted(count, noun) for noun, count in found.items() if count]
    said += ["not everything could be checked"] * bool(report.unfinished)
    words = ", ".join(said) or "no findings"
    if report.mode == "static":
        words += " (static checks only)"
    elif report.comparisons or not errors:  # a branch that dbt cannot parse has only its error
        words += f"; {headline(report)}"
    status: Status = "failure" if errors else "error" if report.unfinished else "success"
    return status, words


def comment(
    report: Review, linker: Linker = lambda path, line: None, repair: str = "", footer: str = ""
) -> str:
    """`repair` and `footer` are Markdown."""
    parts = [f"### trueup: {verdict(report)[1]}"]
    for section in _sections(report, linker, repair):
        if sum(map(len, parts)) + len(section) > _ROOM:
            parts.append("The rest is too long for a comment. `trueup review` prints all of it.")
            break
        parts.append(section)
    against = f"Compared with {code(report.base[:8])} and {plain(report.target)}."
    return "\n\n".join([*parts, f"<sub>{against} {footer}</sub>".replace(" </", "</")])


def _sections(report: Review, linker: Linker, repair: str) -> Iterator[str]:
    if report.findings:
        yield table(["Where", "Rule", "Finding"], (_row(one, linker) for one in report.findings))
    if report.fix:
        yield f"**Repair.** {repair or 'Apply it with `git apply`.'}\n\n{block(report.fix, 'diff')}"
    elif repair:
        yield f"**Repair.** {repair}"
    yield from (_diff(one, linker) for one in report.diffs[:_DIFFS])
    if rest := report.diffs[_DIFFS:]:
        yield table(
            ["Also changes", "Rows"], ([code(short(d.asset)), plain(counts(d))] for d in rest)
        )
    if said := remarks_on(report.comparisons):
        yield "\n".join(f"- {plain(line[:400])}" for line in said[:20])
    if report.unfinished:
        lines = [f"- {plain(what)}: {plain(why[:300])}" for what, why in report.unfinished.items()]
        yield "**Not checked**\n\n" + "\n".join(lines[:20])
    if report.lineage:
        rows = ([code(short(one.asset)), plain(one.in_words(short))] for one in report.lineage)
        yield f"**Lineage**\n\n{table(['Asset', 'Change'], rows)}"
    if report.affected:
        reached = (
            [code(short(one.asset)), plain(one.kind), listed(map(code, one.owners))]
            for one in report.affected
        )
        yield f"**Blast radius**\n\n{table(['Asset', 'Kind', 'Owners'], reached, 25)}"
    yield from (plain(note[:600]) for note in report.notes[:10])


def _diff(diff: Diff, linker: Linker) -> str:
    reach = f" Reaches {listed(code(short(id)) for id in diff.exposures)}." * bool(diff.exposures)
    parts = [f"#### {code(short(diff.asset))}", plain(counts(diff)) + reach]

    def places(lines: Iterable[EditedLine]) -> str:
        return ", ".join(
            link(code(place(one)[:200]), linker(one.file, one.line) if one.file else None)
            + " (unconfirmed)" * (not one.confirmed)
            for one in lines
        )

    rows = ([code(what), f"{count:,}", places(lines)] for what, count, lines in differences(diff))
    parts.append(table(["What differs", "Rows", "Edited line"], rows, 12))
    if moves := [
        [
            plain(title) * (move is some[0]),
            code(move.label),
            figure(move.before),
            figure(move.after),
            shift(move),
        ]
        for title, some in movements(diff)
        for move in some
    ]:
        parts.append(table(["Total", "Of", "Before", "After", "Change"], moves))
    return "\n\n".join(parts)


def _row(one: Remark, linker: Linker) -> list[str]:
    where = link(code(place(one)[:200]), linker(one.file, one.line)) if one.file else ""
    severity = "**error**" if one.severity == "error" else "warning"
    return [where, f"{severity} {code(one.rule)}", plain(one.message[:600])]
