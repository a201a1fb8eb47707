"""The Jinja in profiles.yml and dbt_project.yml, with dbt's base context and types."""

import datetime
import itertools
import json
import os
import re
from ast import literal_eval
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from hashlib import md5
from io import StringIO
from typing import Any
from uuid import uuid4

from jinja2 import TemplateError, Undefined
from jinja2.nativetypes import NativeCodeGenerator
from jinja2.sandbox import SandboxedEnvironment

from trueup.core.base import utc_now
from trueup.core.errors import InputError
from trueup.core.yaml_files import NOT_YAML, parser

FAILURES = (TemplateError, ArithmeticError, LookupError, TypeError, ValueError, re.error)
_REQUIRED = object()


@dataclass(frozen=True)
class _Converted:
    """What `as_number` and its like give. It is converted only if it is the whole value."""

    text: str
    types: tuple[type, ...] | None

    def __str__(self) -> str:
        return self.text

    def value(self) -> Any:
        try:
            value = literal_eval(self.text)
        except (SyntaxError, ValueError):
            value = self.text
        if self.types and type(value) not in self.types:
            raise ValueError(f"it does not give a value of type {self.types[0].__name__}")
        return value


def _joined(parts: Iterable[Any]) -> Any:
    """One expression keeps its type. Text that only looks like a number stays text."""
    every = list(parts)
    if len(every) != 1:
        return "".join(map(str, every))
    if isinstance(every[0], Undefined):
        every[0]._fail_with_undefined_error()
    return every[0].value() if isinstance(every[0], _Converted) else every[0]


class _Environment(SandboxedEnvironment):
    code_generator_class = NativeCodeGenerator
    concat = staticmethod(_joined)


def evaluate(
    text: str,
    file: object,
    variables: Mapping[str, Any],
    dotenv: Mapping[str, str],
    more: Mapping[str, Callable[[], Any]],
) -> Any:
    """`more` are names that cost something to look up. Raises one of FAILURES, or InputError."""

    def required(values: Mapping[str, Any], kind: str, name: str, default: Any) -> Any:
        if name not in values and default is _REQUIRED:
            raise InputError(f"{file} needs the {kind} {name}. Set it and try again.")
        return values.get(name, default)

    def env_var(var: str, default: Any = _REQUIRED) -> Any:
        return required({**dotenv, **os.environ}, "environment variable", var, default)

    def var(var_name: str, default: Any = _REQUIRED) -> Any:
        return required(variables, "dbt variable", var_name, default)

    var.has_var = variables.__contains__  # type: ignore[attr-defined]
    costly = {"modules": _modules, "dbt_version": _dbt_version, **more}
    context = _BASE | {"env_var": env_var, "var": var, "run_started_at": utc_now()}
    context |= {name: get() for name, get in costly.items() if re.search(rf"\b{name}\b", text)}
    jinja = _Environment(extensions=["jinja2.ext.do", "jinja2.ext.loopcontrols"])
    jinja.filters.update(
        as_number=lambda value: _Converted(str(value), (int, float)),
        as_bool=lambda value: _Converted(str(value), (bool,)),
        as_native=lambda value: _Converted(str(value), None),
        as_text=str,
        is_list=lambda value: isinstance(value, list),
    )
    return jinja.from_string(text).render(context, context=context, builtins=context)


def _dbt_version() -> str:
    from trueup.connectors.dbt.process import find_dbt
    from trueup.connectors.dbt.version import versions

    return versions(find_dbt("dbt-ADAPTER"), None)["dbt-core"]


def _modules() -> dict[str, dict[str, Any]]:
    import pytz  # type: ignore[import-untyped,unused-ignore]

    exported = {
        pytz: pytz.__all__,
        re: re.__all__,
        datetime: ("date", "datetime", "time", "timedelta", "tzinfo"),
        itertools: [name for name in dir(itertools) if not name.startswith("_")],
    }
    return {
        module.__name__: {name: getattr(module, name) for name in names}
        for module, names in exported.items()
    }


def _or_default(convert: Callable[..., Any]) -> Callable[..., Any]:
    def lenient(value: Any, default: Any = None, **options: Any) -> Any:
        try:
            return convert(value, **options)
        except (TypeError, ValueError, *NOT_YAML):
            return default

    return lenient


def _zip(*lists: Any, default: Any = None) -> Any:
    return _or_default(lambda each: zip(*each, strict=False))(lists, default)


def _from_yaml(text: str) -> Any:
    yaml = parser()
    yaml.version = (1, 1)
    return yaml.load(text)


def _to_yaml(value: Any, sort_keys: bool = False) -> str:
    yaml, written = parser(), StringIO()
    yaml.default_flow_style = False
    yaml.representer.sort_base_mapping_type_on_output = sort_keys
    yaml.dump(value, written)
    return written.getvalue()


def _difference(one: Mapping[str, list[str]], other: Mapping[str, list[str]]) -> dict[str, Any]:
    known = {key.casefold(): {item.casefold() for item in items} for key, items in other.items()}
    left = {
        key: [item for item in items if item.casefold() not in known.get(key.casefold(), ())]
        for key, items in one.items()
    }
    return {key: items for key, items in left.items() if items or key.casefold() not in known}


_BASE: dict[str, Any] = {
    "fromjson": _or_default(json.loads),
    "tojson": _or_default(json.dumps),
    "fromyaml": _or_default(_from_yaml),
    "toyaml": _or_default(_to_yaml),
    "set": _or_default(set),
    "set_strict": set,
    "zip": _zip,
    "zip_strict": zip,
    "diff_of_two_dicts": _difference,
    "local_md5": lambda value: md5(value.encode(), usedforsecurity=False).hexdigest(),
    "log": lambda msg, info=False: "",
    "print": lambda msg: "",
    "otel_trace_id": lambda: "0" * 32,
    "otel_span_id": lambda: "0" * 16,
    "invocation_id": str(uuid4()),
    "thread_id": "MainThread",
    "flags": {"WHICH": "run", "FULL_REFRESH": False, "STORE_FAILURES": False},  # a plain run's
}
