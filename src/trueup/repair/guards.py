"""The relationships test that goes with a key fix, so that the next change of keys fails a build."""

import json
import re
from io import StringIO
from posixpath import dirname, join
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from trueup.domain.plans import Edit
from trueup.graph.tracing import Flow, Ref
from trueup.graph.trees import ref
from trueup.lab.findings import Code, Link
from trueup.lab.lab import Lab
from trueup.lab.world import World
from trueup.repair.jinja import Source, UnwritableError, reference
from trueup.sql.build import Node, col, count_if, fill
from trueup.sql.shapes import pattern, text


def guard(lab: Lab, code: Code, link: Link, ideal: World) -> Edit | None:
    """None where the project has such a test already, or there is no model to hang it on."""
    many, one = _first_copy(lab, link.many), _first_copy(lab, link.one) or link.one
    if many is None or lab.graph[many.asset].path is None or lab.graph[many.asset].version:
        return None
    for test in lab.graph.tests_of(many.asset):
        if test.kind == "relationships" and (test.column or "").lower() == many.column.lower():
            return None
    source = Source("", lab.dialect)
    new = fill(
        "not regexp_matches($c, $p)",
        c=text(col(many.column)),
        p=pattern(link.old_shapes, exact=False),
    )
    lost, lost_and_new = _orphans(ideal, many, one, new)
    try:
        arguments = {"to": reference(lab.graph[one.asset]), "field": lab.spelling(*one)}
        config, comment = {}, None
        if lost and link.old_shapes and lost_and_new < lost:
            lost, config["where"] = lost_and_new, source.sql(new)
            comment = "Some keys in the old form never matched. Any in another form must."
    except UnwritableError:
        return None
    if lost:
        broken = _orphans(lab.live, many, one, new)[bool(config)]
        config["error_if"] = config["warn_if"] = f">{max(lost, (lost + broken) // 2)}"
        comment = f"{lost:,} rows never matched."
    body: dict[str, Any] = (
        {"arguments": arguments} if code.nests_test_arguments else dict(arguments)
    )
    added = {"relationships": body | ({"config": config} if config else {})}
    return _added(lab, code, many, added, comment)


def _first_copy(lab: Lab, column: Ref) -> Ref | None:
    copies = (found for found, flow in lab.lineage.downstream(column).items() if flow is Flow.COPY)
    order = list(lab.graph.assets)
    direct = [found for found in copies if column.asset in lab.graph[found.asset].parents]
    models = [found for found in direct if lab.graph[found.asset].kind == "model"]
    return min(models, key=lambda found: order.index(found.asset), default=None)


def _orphans(world: World, many: Ref, one: Ref, new: Node) -> tuple[int, int]:
    query = fill(
        """select count(*), $new from $many as t where $key is not null
           and not exists (select 1 from $one as o where $theirs = $key)""",
        new=count_if(new),
        many=ref(many.asset),
        key=col(many.column, "t"),
        one=ref(one.asset),
        theirs=col(one.column, "o"),
    )
    lost, lost_and_new = world.one(query)
    return lost, lost_and_new


def _lines(value: dict[str, Any], indent: int) -> list[str]:
    lines = []
    for key, item in value.items():
        if isinstance(item, dict):
            lines += [f"{' ' * indent}{key}:", *_lines(item, indent + 2)]
        else:
            plain = re.fullmatch(r"[A-Za-z_][\w(), '=]*", item)
            lines.append(f"{' ' * indent}{key}: {item if plain else json.dumps(item)}")
    return lines


def _item(test: dict[str, Any], comment: str | None, dash: int) -> list[str]:
    first, *rest = _lines(test, dash + 2)
    note = [f"{' ' * dash}# {comment}"] if comment else []
    return [*note, f"{' ' * dash}- {first.lstrip()}", *rest]


def _added(
    lab: Lab, code: Code, column: Ref, test: dict[str, Any], comment: str | None
) -> Edit | None:
    """Inserts lines, and leaves every other byte of the file alone."""
    asset, spelt = lab.graph[column.asset], lab.spelling(*column)
    tests = "data_tests" if code.nests_test_arguments else "tests"

    def for_column(dash: int) -> list[str]:
        head = _lines({"name": spelt}, 0)[0]
        pad = " " * dash
        return [f"{pad}- {head}", f"{pad}  {tests}:", *_item(test, comment, dash + 4)]

    if asset.yaml_path is None:
        path = join(dirname(asset.path or ""), f"{asset.name}.yml")
        lines = [
            "version: 2",
            "",
            "models:",
            f"  - name: {asset.name}",
            "    columns:",
            *for_column(6),
        ]
        return (
            None if code.read(path) else Edit(path=path, before=None, after="\n".join(lines) + "\n")
        )

    before = code.read(asset.yaml_path) or ""
    try:
        document = YAML().load(StringIO(before.removeprefix("\ufeff")))
        model = next(m for m in document["models"] if m["name"] == asset.name)
    except (YAMLError, KeyError, TypeError, StopIteration):
        return None
    lines = before.splitlines(keepends=True)
    newline = "\r\n" if "\r\n" in before else "\n"
    described: Any = model.get("columns") or []
    entry = next((c for c in described if str(c["name"]).lower() == spelt.lower()), None)
    key = next((k for k in ("data_tests", "tests") if entry and entry.get(k)), None)
    if any(part.fa.flow_style() for part in (model, described, entry) if part):
        return None
    if entry and key and entry[key].fa.flow_style():
        row, indent = entry.lc.key(key)
        inline = re.fullmatch(r"(\s*\w+:)\s*\[([\w\s,]*)\](\s*#.*)?\s*", lines[row])
        if inline is None:
            return None
        kept = [f"{' ' * (indent + 2)}- {name.strip()}" for name in inline[2].split(",")]
        lines[row] = inline[1] + (inline[3] or "").rstrip() + newline
        at, new = row + 1, [*kept, *_item(test, comment, indent + 2)]
    elif entry and key:
        row, indent = entry.lc.key(key)
        at, new = _end(lines, row, indent), _item(test, comment, entry[key].lc.col)
    elif entry:
        row, indent = entry.lc.line, entry.lc.col
        at, new = (
            _end(lines, row, indent - 1, False),
            [f"{' ' * indent}{tests}:", *_item(test, comment, indent + 2)],
        )
    elif described:
        row, indent = model.lc.key("columns")
        at, new = _end(lines, row, indent), for_column(described.lc.col)
    else:
        row, indent = model.lc.line, model.lc.col
        at, new = (
            _end(lines, row, indent - 1, False),
            [f"{' ' * indent}columns:", *for_column(indent + 2)],
        )
    if not lines[at - 1].endswith("\n"):
        lines[at - 1] += newline
    lines[at:at] = [line + newline for line in new]
    return Edit(path=asset.yaml_path, before=before, after="".join(lines))


def _end(lines: list[str], row: int, indent: int, is_key: bool = True) -> int:
    """The line after a block. A list may stand at the same depth as its key."""
    end = row + 1
    for number in range(row + 1, len(lines)):
        words = lines[number].strip()
        depth = len(lines[number]) - len(lines[number].lstrip(" "))
        if not words or words.startswith("#"):
            continue
        if depth < indent or (depth == indent and not (is_key and words.startswith("-"))):
            break
        end = number + 1
    return end
