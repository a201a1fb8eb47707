"""Somebody else's Jinja. Compiling runs it, so all but a few plain forms must be as they were."""

import re
from collections.abc import Collection, Iterator, Sequence

from jinja2 import Environment, TemplateSyntaxError, nodes

from trueup.domain.errors import RefusedError
from trueup.domain.plans import Edit

_PARSER = Environment(extensions=["jinja2.ext.do", "jinja2.ext.loopcontrols"])
_KEYWORDS = {"ref": ("v", "version"), "source": (), "var": ("default",)}
_PLAIN = re.compile(r"[\w .:+-]*")
_IS_INCREMENTAL = nodes.Call(nodes.Name("is_incremental", "load"), [], [], None, None)


def screen_jinja(edit: Edit, macros: str, computed: Collection[str]) -> None:
    """`macros` is the text of those that the file uses. `computed` are vars that hold Jinja."""
    old, new = (_parse(edit.path, text) for text in (edit.before or "", edit.after))
    # The SQL around an expression decides where its value goes, and that SQL may be rewritten.
    rendered = [node for node in _fixed(old.body, computed) if not _is_call(node, "config")]
    words = set(re.findall(r"\w+", repr(rendered) + macros))
    if "env_var" in words or ("var" in words and words & set(computed)):
        raise RefusedError(
            f"{edit.path} may put the environment's values into its SQL, through env_var or a var "
            "that holds Jinja, so no offered fix may edit it. Change it in a commit of your own."
        )
    if list(_fixed(old.body, computed)) != list(_fixed(new.body, computed)):
        raise RefusedError(
            f"The Jinja of {edit.path} has changed. A fix may add only ref, source and var with "
            "plain values, this, and `if is_incremental()`. Leave all other Jinja, config "
            "included, as it is and in its order."
        )


def _parse(path: str, text: str) -> nodes.Template:
    try:
        return _PARSER.parse(text)
    except (TemplateSyntaxError, RecursionError) as error:
        line = f" at line {error.lineno}" if isinstance(error, TemplateSyntaxError) else ""
        raise RefusedError(f"The Jinja of {path} cannot be read{line}. Correct it.") from None


def _fixed(body: Sequence[nodes.Node], computed: Collection[str]) -> Iterator[object]:
    """What must not change, with the conditions and loops that it stands in."""
    for node in body:
        if isinstance(node, nodes.Output):
            yield from (part for part in node.nodes if not _is_free(part, computed))
        elif isinstance(node, nodes.If):
            branches = (node.body, node.elif_, node.else_)
            inside = [list(_fixed(branch, computed)) for branch in branches]
            if any(inside) or node.test not in (_IS_INCREMENTAL, nodes.Not(_IS_INCREMENTAL)):
                yield node.test, inside
        elif isinstance(node, nodes.For):
            inside = [list(_fixed(branch, computed)) for branch in (node.body, node.else_)]
            yield node.target, node.iter, node.test, node.recursive, inside
        else:
            yield node  # the text in a `set` or `call` block may be run as SQL or as a hook


def _is_free(node: nodes.Node, computed: Collection[str]) -> bool:
    if isinstance(node, nodes.TemplateData) or node == nodes.Name("this", "load"):
        return True
    name = next((name for name in _KEYWORDS if _is_call(node, name)), None)
    if name is None or not isinstance(node, nodes.Call) or node.dyn_args or node.dyn_kwargs:
        return False
    return all(keyword.key in _KEYWORDS[name] for keyword in node.kwargs) and all(
        isinstance(value, nodes.Const)
        and _PLAIN.fullmatch(str(value.value))
        and not (name == "var" and value.value in computed)
        for value in (*node.args, *(keyword.value for keyword in node.kwargs))
    )


def _is_call(node: object, name: str) -> bool:
    return isinstance(node, nodes.Call) and node.node == nodes.Name(name, "load")
