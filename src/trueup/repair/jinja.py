"""Reading a model's source well enough to edit it, and writing SQL as its author would."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import sqlglot
from sqlglot import exp
from sqlglot.dialects.duckdb import DuckDB
from sqlglot.errors import SqlglotError
from sqlglot.tokenizer_core import Token

from trueup.core.assets import Asset
from trueup.graph.trees import asset_of
from trueup.sql.build import Node, render
from trueup.sql.dialects import dialect_named

_JINJA = re.compile(r"\{#.*?#\}|\{%.*?%\}|\{\{.*?\}\}", re.DOTALL)
_QUOTED = re.compile(r"""('(?:[^']|'')*'|"(?:[^"]|"")*"|`[^`]*`)""")
_RESERVED = {*DuckDB.generator_class.RESERVED_KEYWORDS, "user", "left", "right", "join", "at"}


class UnwritableError(Exception):
    """A name or a value would be read as Jinja."""


@dataclass(frozen=True)
class Splice:
    start: int
    end: int
    text: str


class Source:
    def __init__(self, text: str, dialect: str, assets: Mapping[str, Asset] | None = None) -> None:
        """`assets` are those that the SQL to be written may read."""
        self.text = text
        self._assets = assets or {}
        self.dialect = dialect
        self.newline = "\r\n" if "\r\n" in text else "\n"
        self._shouts = text.count("SELECT") > text.count("select")
        self.masked = _JINJA.sub(_mask, text).replace("\ufeff", " ")

    def tree(self) -> Node | None:
        """The SQL with each Jinja expression as a name of the same length, so positions hold."""
        try:
            return sqlglot.parse_one(self.masked, dialect=self.dialect)
        except SqlglotError:
            return None

    def tokens(self) -> list[Token]:
        return sqlglot.tokenize(self.masked, dialect=self.dialect)

    def references(self, asset: Asset) -> list[tuple[int, int]]:
        names = [asset.source_name, asset.name] if asset.source_name else [asset.name]
        arguments = r"\s*,\s*".join(rf"""(?:\w+\s*=\s*)?['"]{re.escape(n)}['"]""" for n in names)
        function = "source" if asset.source_name else "ref"
        if not asset.source_name:  # its project or package may be named first
            arguments = rf"""(?:['"]{re.escape(asset.package)}['"]\s*,\s*)?{arguments}"""
        call = rf"\{{\{{-?\s*{function}\(\s*{arguments}\s*\)\s*-?\}}\}}"
        return [
            found.span()
            for found in _JINJA.finditer(self.text)
            if re.fullmatch(call, found[0])
            and (self.is_sql(found.start()) or not self._after_dashes(found.start()))
        ]

    def is_sql(self, position: int) -> bool:
        """Whether what starts there is outside any comment and any quotes."""
        if self._last_token(self.masked) is None:  # such as a quote opened in each of two branches
            return not self._after_dashes(position)
        return self._last_token(self.masked[:position]) == position

    def _last_token(self, text: str) -> int | None:
        """Where a bracket after `text` would make the last token start."""
        try:
            tokens = sqlglot.tokenize(f"{text})", dialect=self.dialect)
        except SqlglotError:
            return None
        return tokens[-1].start if tokens else -1

    def _after_dashes(self, position: int) -> bool:
        return "--" in self.text[self.line_start(position) : position]

    def in_jinja(self, word: str) -> bool:
        calls = (found[0] for found in _JINJA.finditer(self.text) if not found[0].startswith("{#"))
        named = re.compile(rf"\b{re.escape(word)}\b", re.IGNORECASE)
        return any(named.search(call) for call in calls if not re.match(r"\{\{-?\s*config", call))

    def line_start(self, position: int) -> int:
        return self.text.rfind("\n", 0, position) + 1

    def indent(self, position: int) -> str:
        line = self.text[self.line_start(position) :]
        return line[: len(line) - len(line.lstrip(" \t"))]

    def keywords(self, words: str) -> str:
        return words.upper() if self._shouts else words

    def unquoted(self, word: str) -> str:
        return dialect_named(self.dialect).unquoted(word)

    def sql(self, node: Node) -> str:
        """With quotes only where a name needs them, and other tables as dbt refers to them."""
        plain, references = node.copy(), dict[str, str]()
        for table in plain.find_all(exp.Table):
            if asset := asset_of(table):
                marker = f"trueup_reference_{len(references)}_"
                references[marker] = f"{{{{ {reference(self._assets[asset])} }}}}"
                table.set("this", exp.to_identifier(marker))
        text = self._styled(plain)
        for marker, written in references.items():
            text = text.replace(marker, written)
        return text

    def _styled(self, plain: Node) -> str:
        for name in plain.find_all(exp.Identifier):
            simple = dialect_named(self.dialect).plain_name
            if re.fullmatch(simple, name.name, re.ASCII) and name.name.lower() not in _RESERVED:
                name.set("quoted", False)
        text = render(plain, self.dialect)
        if re.search(r"\{[{%#]", text):
            raise UnwritableError(text)
        if self._shouts:
            return text
        names = {name.name for name in plain.find_all(exp.Identifier)}

        def lowered(word: re.Match[str]) -> str:
            matters = word[0] in names and self.unquoted(word[0].lower()) != word[0]
            return word[0] if matters else word[0].lower()

        return "".join(
            part if index % 2 else re.sub(r"\w+", lowered, part)
            for index, part in enumerate(_QUOTED.split(text))
        )

    def comment(self, position: int, words: str) -> Splice:
        """On a line of its own, above the nearest line that starts outside Jinja and quotes."""
        start = self.line_start(position)
        while start and not (self.masked[start - 1] == "\n" and self.is_sql(start)):
            start = self.line_start(start - 1)
        indent, start = self.indent(start), max(start, int(self.text.startswith("\ufeff")))
        line = remark(words)
        if re.match(r"\s*\{[{%#]-", self.text[start:]):  # that tag takes the line break away
            line = f"/* {line[3:]} */"
        return Splice(start, start, f"{indent}{line}\n")

    def spliced(self, splices: Iterable[Splice]) -> str:
        text = self.text
        for splice in sorted(set(splices), key=lambda s: (s.start, s.end), reverse=True):
            new = re.sub(r"\r?\n", self.newline, splice.text)
            text = text[: splice.start] + new + text[splice.end :]
        return text


def _mask(found: re.Match[str]) -> str:
    is_value = found[0].startswith("{{") and not re.match(r"\{\{-?\s*config\s*\(", found[0])
    return ("j" if is_value else " ") * len(found[0])


def remark(words: str) -> str:
    return "-- " + re.sub(r"[{}\x00-\x1f]|\*/|/\*", " ", words)


def span(node: Node) -> tuple[int, int]:
    """Where a column, or a table with its alias, stands in the text."""
    names = [part for part in node.find_all(exp.Identifier) if "start" in part.meta]
    return min(n.meta["start"] for n in names), max(n.meta["end"] for n in names) + 1


def call(function: str, *arguments: str) -> str:
    """`source('a', 'b')`, as Jinja reads it."""
    if any(re.search(r"[{}'\"\\\n]", argument) for argument in arguments):
        raise UnwritableError(", ".join(arguments))
    return f"{function}({', '.join(map(repr, arguments))})"


def reference(asset: Asset) -> str:
    if asset.source_name:
        return call("source", asset.source_name, asset.name)
    version = f", v={asset.version!r})" if asset.version else ")"
    project = [asset.package] if asset.kind == "source" else []  # another project's model
    return call("ref", *project, asset.name)[:-1] + version


_SILENT = re.compile(r"\{#.*?#\}|/\*.*?\*/|--[^\n]*|(?<!\w)'[^'\n{}]*'(?![^\n{]*\}\})", re.DOTALL)


def mentions(text: str, word: str) -> list[re.Match[str]]:
    """Outside comments and SQL's strings."""
    code = _SILENT.sub(lambda match: re.sub(r"[^\n]", " ", match[0]), text)
    return list(re.finditer(rf"(?<![\w$]){re.escape(word)}(?![\w$])", code, re.IGNORECASE))
