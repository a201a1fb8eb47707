"""The `ADAPTER` that each warehouse's folder provides."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from trueup.connectors.dbt.compile_target import CompileTarget
from trueup.connectors.dbt.profile import Profile
from trueup.connectors.warehouses.metered import Limits
from trueup.core.interfaces import Warehouse, Writer


class OpenWarehouse(Warehouse, Protocol):
    def close(self) -> None: ...


class Privileges(NamedTuple):
    """What a profile's credentials allow, found out without writing."""

    version: str
    obstacle: str | None  # what would stop a plan that writes, and the next step
    role: str | None = None
    superuser: bool = False
    may: str | None = None  # one way in which the role can write
    unknown: str | None = None  # what the engine does not tell, and how to check it


class Adapter(NamedTuple):
    warehouse: Callable[[Profile, Limits], OpenWarehouse]  # must not connect yet
    writer: Callable[[Profile], Writer]
    privileges: Callable[[Profile, Warehouse], Privileges]
    # A target that cannot write, given the folder that dbt runs in and whether it needs data.
    # Without one, dbt compiles with no connection.
    sandbox: Callable[[Profile, Path, bool], CompileTarget] | None = None
    # The target's options, changed to act as the role that `scan.compile_role` names.
    as_role: Callable[[Profile, str], dict[str, Any]] | None = None
    # The target's options, for a dbt that runs in a copy of the project.
    from_any_folder: Callable[[Profile], dict[str, Any]] = lambda profile: profile.options
    # Whether `sandbox` gives a private copy of all that dbt builds in.
    can_be_copied: Callable[[Profile], bool] = lambda profile: False
    # Around a scan, where reading would hold dbt up. It takes a folder to work in, and gives notes.
    out_of_the_way: Callable[[Profile, Path], AbstractContextManager[tuple[str, ...]]] = (
        lambda profile, folder: nullcontext(())
    )
