"""GitHub's own description of its API, and its example payloads, from its npm packages."""

import json
import re
from functools import cache

import jsonschema
from services.install import HOME, npm_file


def is_installed():
    return (HOME / "github-openapi" / ".installed").exists()


def webhook_examples():
    package = "@octokit/webhooks-examples@7.6.1"
    return json.loads(npm_file("github-webhooks", package, "api.github.com/index.json").read_text())


@cache
def _description():
    file = npm_file("github-openapi", "@octokit/openapi@24.0.0", "generated/api.github.com.json")
    return json.loads(file.read_text())


def _resolved(node):
    while "$ref" in node:
        _, _, kind, name = node["$ref"].split("/")
        node = _description()["components"][kind][name]
    return node


def _validate(value, schema):
    jsonschema.Draft4Validator(schema | {"components": _description()["components"]}).validate(
        value
    )


def _require_declared(value, schema):
    """The description lets an object have any field, which would hide a misspelt one."""
    for name, inner in value.items() if isinstance(value, dict) else ():
        _require_declared(inner, _resolved(schema)["properties"][name])


def check(request):
    """Gives the id of the operation that it is a valid request for."""
    path, method = request.path.removeprefix("/api/v3"), request.method.lower()
    fitting = (
        (template.count("{"), template)
        for template, methods in _description()["paths"].items()
        if method in methods and re.fullmatch(re.sub(r"{.*?}", "[^/]+", template), path)
    )
    operation = _description()["paths"][min(fitting)[1]][method]
    parameters = map(_resolved, operation.get("parameters", ()))
    declared = {one["name"]: one["schema"] for one in parameters if one["in"] == "query"}
    for name, [value] in request.query.items():
        _validate(int(value) if value.isdecimal() else value, declared[name])
    assert bool(request.content) == ("requestBody" in operation)
    if request.content:
        schema = operation["requestBody"]["content"]["application/json"]["schema"]
        _validate(request.json, schema)
        _require_declared(request.json, schema)
    return operation["operationId"]
