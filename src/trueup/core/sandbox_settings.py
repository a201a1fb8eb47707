"""The `sandbox` section of trueup.yml."""

from typing import Annotated, Literal

from pydantic import Field

from trueup.core.settings import Seconds, Settings, Variable, Word


class SandboxSettings(Settings):
    kind: Literal["auto", "bubblewrap", "container", "off"] = "auto"
    """What isolates untrusted code."""
    image: Word | None = None
    """A local container image with dbt and trueup."""
    profiles_dir: Word | None = None
    """The folder with scratch credentials. DuckDB needs none."""
    env: tuple[Variable, ...] = ()
    """Variables to pass in. List no secret."""
    mounts: tuple[Word, ...] = ()
    """Further paths that it may read."""
    hosts: tuple[Annotated[str, Field(pattern=r"^[\w.-]+:\d{1,5}$")], ...] = ()
    """Each `host:port` that it may reach by HTTPS."""
    memory_gb: float = Field(8, strict=True, ge=0.5, le=4096)
    """For one process."""
    file_gb: float = Field(64, strict=True, gt=0, le=1e6)
    """For one file."""
    timeout: Seconds = 600
    """Seconds for one command."""
    max_output: int = Field(2_000_000, strict=True, ge=1_000)
    """Bytes that one command may print."""
