"""Installs a server outside the project's environment, once for each list of packages."""

import fcntl
import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

HOME = Path(os.environ.get("TRUEUP_SERVICES_DIR") or Path.home() / ".cache" / "trueup-services")


def python_packages(name, *requirements):
    """A virtual environment of its own."""
    uv = [str(Path(sys.executable).parent / "uv"), "--quiet", "--no-config"]
    folder = HOME / name
    install = ["pip", "install", "--compile-bytecode", "--python", folder / "bin" / "python"]
    create = ["venv", "--python", sys.executable, folder]
    return _once(folder, requirements, [*uv, *create], [*uv, *install, *requirements])


def conda_packages(name, *packages):
    folder = HOME / name
    create = ["micromamba", "create", "--quiet", "-y", "-p", folder, "-c", "conda-forge"]
    return _once(folder, packages, [*create, *packages])


def npm_file(name, package, path):
    """One file of a package. None of its scripts is run."""
    folder = HOME / name
    archive = folder / f"{package.lstrip('@').replace('/', '-').replace('@', '-')}.tgz"
    pack = ["npm", "pack", "--silent", "--ignore-scripts", "--pack-destination", folder, package]
    unpack = ["tar", "-xzf", archive, "-C", folder, f"package/{path}"]
    _once(folder, (package, path), ["npm", "--version"], ["mkdir", folder], pack, unpack)
    return folder / "package" / path


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def _once(folder, wanted, *commands):
    HOME.mkdir(parents=True, exist_ok=True)
    ready = folder / ".installed"
    with (HOME / f"{folder.name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (ready.exists() and ready.read_text().splitlines() == list(wanted)):
            if not shutil.which(commands[0][0]):
                sys.exit(f"Installing {folder.name} needs {commands[0][0]}. Put it on PATH.")
            shutil.rmtree(folder, ignore_errors=True)
            for command in commands:
                subprocess.run(command, check=True)
            ready.write_text("\n".join(wanted))
    return folder
