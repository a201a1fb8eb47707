"""The Python client. Only plain values cross it, so that the project could be behind a server."""

import os
from collections.abc import Iterable, Mapping
from datetime import date, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

from trueup.domain.errors import InputError

if TYPE_CHECKING:
    from trueup.app.workspace import Workspace


class Client:
    """Posts a flow's own numbers. It holds nothing open, and raises TrueupError."""

    def __init__(
        self,
        project: str | os.PathLike[str] | None = None,
        *,
        profiles_dir: str | os.PathLike[str] | None = None,
        target: str | None = None,
    ) -> None:
        """`project` is a dbt project's folder: by default DBT_PROJECT_DIR, or the current one."""
        place = os.fspath(project or os.environ.get("DBT_PROJECT_DIR") or ".")
        if "://" in place:
            raise InputError("This trueup cannot post to a server. Give a dbt project's folder.")
        self._folder = Path(place).expanduser().absolute()
        self._profiles_dir = Path(profiles_dir).absolute() if profiles_dir else None
        self._target = target

    def post_metric(
        self, name: str, value: float, *, asset: str, time: datetime | date | str | None = None
    ) -> None:
        """Posting for the same name, asset and time again replaces the value."""
        self.post_metrics([{"name": name, "value": value, "asset": asset, "time": time}])

    def post_metrics(self, points: Iterable[Mapping[str, Any]]) -> int:
        """Each has `name`, `value`, `asset` and perhaps `time`. All are stored, or none."""
        from trueup.app.metrics import post

        with self._workspace() as workspace:
            return len(post(workspace, points))

    def _workspace(self) -> "Workspace":
        from trueup.app.workspace import Workspace

        return Workspace(self._folder, self._profiles_dir, self._target)
