"""Lets dbt Core resolve a `ref` to another project's model, as the dbt platform does."""

from __future__ import annotations

import json
from importlib import import_module
from pathlib import Path
from typing import Any


def plugin(file: Path) -> type:
    """`file` lists the models, each as the arguments that dbt takes for one."""
    manager, manifest = (import_module(f"dbt.plugins.{name}") for name in ("manager", "manifest"))

    def get_nodes(_: Any) -> Any:
        nodes = manifest.PluginNodes()
        for model in json.loads(file.read_text()):
            nodes.add_model(manifest.ModelNodeArgs(**model))
        return nodes

    return type("OtherProjects", (manager.dbtPlugin,), {"get_nodes": manager.dbt_hook(get_nodes)})
