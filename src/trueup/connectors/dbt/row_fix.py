"""The copy of a project in which dbt writes some rows of one incremental model.

The model keeps its configuration, so its hooks, contract, header, partitions and grants apply as in
any run. Only its strategy gives way to a plain insert: predicates, excluded columns and overwritten
partitions all assume that they are given the newest rows.
"""

import json
import posixpath
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from trueup.connectors.dbt.files import Tree
from trueup.core.assets import Asset, Hook
from trueup.core.errors import DbtError
from trueup.core.plans import Edit, RowFix

# dbt-bigquery has no `append`, and inserts when it merges without a key.
_APPEND = {"bigquery": "merge"}

_STOPS = {
    "trueup_stop_refresh": "the project forces a full refresh of this model",
    "trueup_stop_table": "dbt cannot see the model's table, and would have replaced it",
    "trueup_stop_hooks": "the hooks changed other rows than were rehearsed",
    "trueup_stop_rows": "the rows are not those that were rehearsed",
}
# The checks come last in dbt's own transaction, so that a failed one leaves no trace.
_RUN_HOOKS = """
{% macro trueup_run(sql) %}
  {% call statement('trueup', fetch_result=true) %}{{ sql }}{% endcall %}
  {{ return(load_result('trueup').data) }}
{% endmacro %}

{# dbt-bigquery asks this first, and then refuses to copy partitions when it merges. #}
{% macro dbt_bigquery_validate_get_incremental_strategy(config) %}
  {% do (config.get('partition_by') or {}).pop('copy_partitions', none) %}
  {{ return('merge') }}
{% endmacro %}

{% macro run_hooks(hooks, inside_transaction=True) %}
  {% set fix = fromjson(FIX) %}
  {% set before = hooks is sameas pre_hooks %}
  {% if before and inside_transaction %}
    {% if load_result('trueup_expected') %}{# the post-hooks, taken for the pre-hooks #}
      {{ exceptions.raise_compiler_error('trueup_stop_' ~ 'hooks') }}
    {% endif %}
    {% if should_full_refresh() %}
      {{ exceptions.raise_compiler_error('trueup_stop_' ~ 'refresh') }}
    {% endif %}
    {% set existing = load_relation(this) %}
    {% if existing is none or not existing.is_table %}
      {{ exceptions.raise_compiler_error('trueup_stop_' ~ 'table') }}
    {% endif %}
    {% for sql in fix.stage %}{% call statement() %}{{ sql }}{% endcall %}{% endfor %}
    {% call statement('trueup_expected', fetch_result=true) %}{{ fix.expected }}{% endcall %}
  {% endif %}
  {% set kept = [] %}
  {% for hook in hooks %}
    {% if not (before and loop.index0 in fix.skipped_pre_hooks) %}
      {% do kept.append(hook) %}
    {% endif %}
  {% endfor %}
  {{ dbt.run_hooks(kept, inside_transaction) }}
  {% if before and inside_transaction %}
    {% call statement() %}{{ fix.delete }}{% endcall %}
  {% elif inside_transaction %}
    {% if trueup_run(fix.actual)[0][0] != load_result('trueup_expected').data[0][0] %}
      {{ exceptions.raise_compiler_error('trueup_stop_' ~ 'hooks') }}
    {% endif %}
    {% for check in fix.checks %}
      {% set value = trueup_run(check.sql)[0][0] | float %}
      {% if (check.low is not none and value < check.low)
          or (check.high is not none and value > check.high) %}
        {{ exceptions.raise_compiler_error('trueup_stop_' ~ 'rows') }}
      {% endif %}
    {% endfor %}
    {% call statement() %}{{ fix.cleanup }}{% endcall %}
  {% endif %}
{% endmacro %}
"""

_PRINT_HOOKS = """
{% if execute %}
  {% set found = [] %}
  {% for when in ('pre', 'post') %}{% for hook in model.config[when ~ '-hook'] %}
    {% do model.update({'trueup_sent': []}) %}
    {% set sql = render(hook.sql) %}
    {% do found.append({'when': when, 'transaction': hook.transaction,
                        'sql': (model.trueup_sent + [sql]) | join('\\n;\\n')}) %}
  {% endfor %}{% endfor %}
  {{ tojson(found) }}
{% endif %}
"""
# A hook may send its SQL as it is rendered. That is noted instead, unless it only reads.
_NOTE_STATEMENTS = """
{% macro statement(name=None, fetch_result=False, auto_begin=True, language='sql') %}
  {% set sql = caller() %}
  {% if model is defined and model.get('trueup_sent') is not none
      and not modules.re.match('(?is)[\\\\s(]*(select|with|show|describe)', sql) %}
    {% do model.trueup_sent.append(sql) %}
  {% else %}
    {% call dbt.statement(name, fetch_result, auto_begin, language) %}{{ sql }}{% endcall %}
  {% endif %}
{% endmacro %}
"""


def with_fix(tree: Tree, fix: RowFix, adapter: str) -> Tree:
    path = _model_file(tree, fix.file)
    config = (
        f"config(incremental_strategy='{_APPEND.get(adapter, 'append')}', unique_key=none, "
        "incremental_predicates=none, predicates=none, full_refresh=false)"
    )
    body = f"{_parsed_only(tree, path)}{{{{ {config} }}}}{{{{ {_literal(fix.select)} }}}}"
    macros = _RUN_HOOKS.replace("FIX", _literal(fix.model_dump_json()))
    files = {path: body.encode(), _macro_file(tree): macros.encode()}
    return replace(tree, files=tree.files | files)


def why_stopped(log: str) -> str | None:
    """If one of the fix's own checks has ended the run."""
    why = next((why for mark, why in _STOPS.items() if mark in log), None)
    return why and (
        f"It was stopped, since {why}. On DuckDB and PostgreSQL nothing was written; elsewhere, "
        "undo puts back the saved rows. Scan again."
    )


def printing_hooks(tree: Tree, models: Iterable[Asset]) -> list[Edit]:
    """Edits after which each model compiles to its hooks, for `read_hooks`."""
    paths = [_model_file(tree, model.path or f"{model.name}.sql") for model in models]
    edits = [
        Edit(path=at, before=None, after=_parsed_only(tree, at) + _PRINT_HOOKS) for at in paths
    ]
    return [*edits, Edit(path=_macro_file(tree), before=None, after=_NOTE_STATEMENTS)]


def read_hooks(compiled: str) -> list[Hook]:
    return [Hook.model_validate(hook) for hook in json.loads(compiled)]


def link_the_rest(project: Path, copy: Path) -> None:
    """Hooks and profiles may name any of the project's files by a relative path."""
    for entry in project.iterdir():
        if not (copy / entry.name).exists() and not copy.is_relative_to(entry):
            (copy / entry.name).symlink_to(entry)


def _parsed_only(tree: Tree, path: str) -> str:
    """dbt takes a model's configuration and parents from its text when it parses."""
    return f"{{% if not execute %}}{tree.files[path].decode('utf-8-sig')}\n{{% endif %}}"


def _literal(text: str) -> str:
    """A Jinja string, whatever the text holds."""
    return json.dumps(text, ensure_ascii=False)


def _model_file(tree: Tree, file: str) -> str:
    if file in tree.files:
        return file
    installed = (path for path in tree.files if path.startswith(f"{tree.layout.packages}/"))
    found = [path for path in installed if posixpath.basename(path) == file]
    if len(found) != 1:
        raise DbtError(f"Cannot tell which of the project's files is the model {file}.")
    return found[0]


def _macro_file(tree: Tree) -> str:
    inside = [path for path in tree.layout.paths("macro") if not posixpath.isabs(path)]
    if not inside:
        raise DbtError("dbt_project.yml has no relative macro-paths. Add one, such as macros.")
    return posixpath.normpath(f"{inside[0]}/trueup_hooks.sql")
