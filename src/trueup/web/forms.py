"""Reads a posted form, and puts what was typed back into the page if the form is refused."""

from collections.abc import Mapping
from dataclasses import dataclass
from html import escape
from html.parser import HTMLParser
from typing import Any, get_args, get_origin
from urllib.parse import unquote

from trueup.operations.declare import Arguments, Changes

_OWN = ("csrf", "back", "fixed")  # the fields that every form has, and no operation takes


@dataclass(frozen=True)
class Form:
    action: str
    fields: Mapping[str, list[str]]

    def text(self, name: str) -> str:
        return " ".join(self.fields.get(name, ())).strip()

    @property
    def fixed(self) -> list[str]:
        """The fields that the page filled in. They tell its forms for one operation apart."""
        return self.text("fixed").split()

    @property
    def typed(self) -> dict[str, str]:
        names = (name for name in self.fields if name not in (*_OWN, *self.fixed))
        return {name: self.text(name) for name in names if self.text(name)}

    def arguments(self, takes: type[Arguments]) -> dict[str, Any]:
        given = {name: self.text(name) for name in self.fields if name not in _OWN}
        lists = {name: self._list(name) for name in given if _is_list(takes, name)}
        keeps_empty = issubclass(takes, Changes)
        return {name: text for name, text in given.items() if text or keeps_empty} | lists

    def _list(self, name: str) -> list[str]:
        """Only a list that is typed into one field is split, and only at commas."""
        values = self.fields[name]
        if len(values) == 1 and name not in self.fixed:
            values = values[0].split(",")
        return [value.strip() for value in values if value.strip()]


@dataclass
class Refusal:
    text: str
    status: int
    form: Form
    page: str  # the address of the page that has the form
    is_shown: bool = False


def _is_list(takes: type[Arguments], name: str) -> bool:
    declared = takes.model_fields[name].annotation if name in takes.model_fields else None
    return bool({list, tuple} & {*map(get_origin, (declared, *get_args(declared)))})


@dataclass
class _Tag:
    name: str
    attributes: dict[str, str | None]
    source: str
    after: str = ""  # all that comes before the next tag that opens
    parents: tuple["_Tag", ...] = ()

    def set(self, attribute: str, value: str | bool) -> None:
        self.attributes.pop(attribute, None)
        if value is not False:
            self.attributes[attribute] = "" if value is True else value
        pairs = (f' {name}="{escape(text or "")}"' for name, text in self.attributes.items())
        self.source = f"<{self.name}{''.join(pairs)}>"

    def get(self, attribute: str) -> str:
        return self.attributes.get(attribute) or ""


class _Page(HTMLParser):
    """One of our own pages, as its opening tags. What is not changed stays byte for byte."""

    def __init__(self, html: str) -> None:
        super().__init__()
        self.tags, self._open, self._starts = [_Tag("", {}, "")], list[_Tag](), [0]
        self._lines = [0, *(at + 1 for at, sign in enumerate(html) if sign == "\n")]
        self.feed(html)
        for tag, start, end in zip(self.tags, self._starts, [*self._starts[1:], None], strict=True):
            tag.after = html[start + len(tag.source) : end]

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        line, column = self.getpos()
        self._starts.append(self._lines[line - 1] + column)
        source = self.get_starttag_text() or ""
        self.tags.append(_Tag(tag, dict(attrs), source, parents=tuple(self._open)))
        if tag in ("details", "form", "select"):
            self._open.append(self.tags[-1])

    def handle_endtag(self, tag: str) -> None:
        if self._open and self._open[-1].name == tag:
            self._open.pop()

    def within(self, parent: _Tag) -> list[_Tag]:
        return [tag for tag in self.tags if any(one is parent for one in tag.parents)]

    def __str__(self) -> str:
        return "".join(tag.source + tag.after for tag in self.tags)


def restore(html: str, refusal: Refusal) -> tuple[str, bool]:
    """The page with the refused form open and filled in, and whether it still has that form."""
    page, form = _Page(html), refusal.form
    for tag in page.tags:  # the browser is at the address that it posted to
        if tag.name == "a" and tag.get("href").startswith("?"):
            tag.set("href", refusal.page.partition("?")[0] + tag.get("href"))
        elif tag.name == "form" and not tag.get("action"):
            tag.set("action", refusal.page)
    found = next((tag for tag in page.tags if _is_the_form(page, tag, form)), None)
    if found and form.typed:
        found.set("id", "refused")
        for details in found.parents:
            details.set("open", True)
        for tag in page.within(found):
            _fill(tag, form)
    return str(page), found is not None


def _is_the_form(page: _Page, tag: _Tag, form: Form) -> bool:
    if tag.name != "form" or unquote(tag.get("action")) != form.action:
        return False
    hidden = [one for one in page.within(tag) if one.get("type") == "hidden"]
    return all(
        " ".join(one.get("value") for one in hidden if one.get("name") == name).split()
        == form.text(name).split()
        for name in ("fixed", *form.fixed)
    )


def _fill(tag: _Tag, form: Form) -> None:
    field = tag.parents[-1] if tag.name == "option" else tag
    sent, kind = form.fields.get(field.get("name"), []), tag.get("type")
    if tag.name == "option":
        tag.set("selected", (tag.get("value") or tag.after.partition("<")[0].strip()) in sent)
    elif tag.name == "textarea":  # a browser drops the first line break
        tag.after = f"\n{escape(''.join(sent))}{tag.after[tag.after.index('</textarea') :]}"
    elif kind in ("checkbox", "radio"):
        tag.set("checked", tag.get("value") in sent)
    elif tag.name == "input" and kind != "hidden":
        tag.set("value", "".join(sent))
