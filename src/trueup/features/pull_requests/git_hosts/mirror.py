"""trueup's own bare copy of a repository. Nothing in it is ever checked out or run in place."""

import os
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from posixpath import normpath

from trueup.connectors.git import environment_apart
from trueup.core.errors import InputError, RefusedError, StaleError, UnavailableError
from trueup.core.masking import safe_text
from trueup.core.plans import Edit
from trueup.features.pull_requests.git_hosts.types import Remote

TIMEOUT = 600.0
MAX_CHECKOUT = 2_000_000_000  # bytes
MAX_FILES = 200_000
AUTHOR = {"NAME": "trueup", "EMAIL": "trueup@users.noreply.invalid"}
_PEOPLE = {f"GIT_{who}_{k}": v for who in ("AUTHOR", "COMMITTER") for k, v in AUTHOR.items()}
_SETTINGS = {"core.hooksPath": os.devnull, "gc.auto": "0", "http.followRedirects": "false"}
_KEPT = ("GIT_SSL_CAINFO", "GIT_SSL_CAPATH", "GIT_EXEC_PATH")


class Mirror:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        if not (folder / "HEAD").exists():
            folder.mkdir(parents=True, exist_ok=True)
            self._git("init", "--quiet", "--bare", "--template=")

    def fetch(self, remote: Remote, ref: str) -> str:
        """The commit that `ref` names there now."""
        if ref != "HEAD" and self._run("check-ref-format", ref).returncode:
            raise InputError(f"{ref!r} is no name of a branch.")
        options = "--quiet", "--no-tags", "--no-recurse-submodules", "--no-write-fetch-head"
        self._git("fetch", *options, remote.url, f"+{ref}:{_kept(ref)}", config=remote.config)
        return self._git("rev-parse", f"{_kept(ref)}^{{commit}}")

    def tip(self, remote: Remote, branch: str) -> str | None:
        ref = f"refs/heads/{branch}"
        return self.refs(remote, ref).get(ref)

    def refs(self, remote: Remote, pattern: str) -> dict[str, str]:
        """Their commits there now. git would also match the end of a longer name."""
        lines = self._git("ls-remote", remote.url, pattern, config=remote.config).split("\n")
        found = (line.partition("\t") for line in lines)
        return {ref: commit for commit, _, ref in found if fnmatchcase(ref, pattern)}

    def holds(self, tip: str, commit: str) -> bool:
        return not self._run("merge-base", "--is-ancestor", commit, tip).returncode

    def text(self, commit: str, path: str) -> str | None:
        done = self._run("cat-file", "blob", f"{commit}:{path}")
        return None if done.returncode else done.stdout.decode(errors="replace")

    def changed(self, base: str, head: str) -> list[str]:
        """The paths that `head` has changed since it left `base`."""
        names = self._git("diff", "--name-only", "--no-renames", "-z", f"{base}...{head}", "--")
        return [name for name in names.split("\0") if name]

    def fork_point(self, base: str, head: str) -> str:
        if not (found := self._run("merge-base", base, head).stdout.decode().strip()):
            raise RefusedError(f"{head[:8]} shares no commit with its base.")
        return found

    def same_tree(self, one: str, other: str) -> bool:
        return len(set(self._git("rev-parse", f"{one}^{{tree}}", f"{other}^{{tree}}").split())) == 1

    def clone(self, into: Path, commit: str) -> None:
        """It shares no file with the mirror."""
        sizes = self._git("ls-tree", "-r", "--format=%(objectsize)", commit).split()
        if len(sizes) > MAX_FILES or sum(int(n) for n in sizes if n.isdecimal()) > MAX_CHECKOUT:
            raise RefusedError(
                f"{commit[:8]} holds over {MAX_FILES:,} files or {MAX_CHECKOUT:,} bytes."
            )
        config = {"uploadpack.allowAnySHA1InWant": "true"}
        self._git("init", "--quiet", "--template=", cwd=into)
        fetch = "fetch", "--quiet", "--no-tags", "--no-write-fetch-head", str(self.folder)
        self._git(*fetch, f"{commit}:refs/trueup/head", cwd=into, config=config)
        self._git("checkout", "--quiet", "--detach", commit, cwd=into)

    def commit(self, parent: str, prefix: str, edits: Sequence[Edit], message: str) -> str:
        with tempfile.TemporaryDirectory(prefix="trueup-") as scratch:
            index = {"GIT_INDEX_FILE": str(Path(scratch, "index"))}
            self._git("read-tree", parent, env=index)
            for edit in edits:
                path = normpath(prefix + edit.path)
                mode = self._git("ls-tree", "--format=%(objectmode)", parent, "--", path)
                if mode and not mode.startswith("100"):
                    raise RefusedError(f"{path} is no ordinary file. Change it by hand.")
                held, after = self.text(parent, path), edit.after
                if held != edit.before:
                    # git may have given the checkout other line endings than it keeps.
                    if not edit.before or held != edit.before.replace("\r\n", "\n"):
                        raise StaleError(
                            f"{path} at {parent[:8]} is not the file that the change was made on. "
                            "Commit and push what is uncommitted, and try again."
                        )
                    after = after.replace("\r\n", "\n")
                blob = self._git("hash-object", "-w", "--stdin", given=after)
                entry = f"{mode or '100644'},{blob},{path}"
                self._git("update-index", "--add", "--cacheinfo", entry, env=index)
            tree = self._git("write-tree", env=index)
        return self._git("commit-tree", tree, "-p", parent, given=message, env=_PEOPLE)

    def merged(self, base: str, head: str) -> str | None:
        """A commit that is never pushed. None for a conflict, and before git 2.38."""
        done = self._run("merge-tree", "--write-tree", "--no-messages", base, head)
        if done.returncode:
            return None
        tree = done.stdout.decode().strip()
        return self._git("commit-tree", tree, "-p", base, "-p", head, given="Merge", env=_PEOPLE)

    def create_branch(self, remote: Remote, branch: str, commit: str) -> None:
        """Fails if it exists, so nobody's commits are ever replaced."""
        ref = f"refs/heads/{branch}"
        only_new = f"--force-with-lease={ref}:"
        self._git("push", "--quiet", only_new, remote.url, f"{commit}:{ref}", config=remote.config)

    def _git(
        self,
        *arguments: str,
        cwd: Path | None = None,
        given: str = "",
        config: Mapping[str, str] | None = None,
        env: Mapping[str, str] | None = None,
    ) -> str:
        done = self._run(*arguments, cwd=cwd, given=given, config=config, env=env)
        if done.returncode:
            said = safe_text(done.stderr.decode(errors="replace").replace("'", ""), limit=400)
            raise UnavailableError(
                f"git {arguments[0]} failed: {said} "
                "Check `repository` in trueup.yml, and its rights."
            )
        return done.stdout.decode(errors="replace").rstrip("\n")

    def _run(
        self,
        *arguments: str,
        cwd: Path | None = None,
        given: str = "",
        config: Mapping[str, str] | None = None,
        env: Mapping[str, str] | None = None,
    ) -> subprocess.CompletedProcess[bytes]:
        settings = _SETTINGS | dict(config or {})
        environment = environment_apart(_KEPT) | {
            "GIT_TERMINAL_PROMPT": "0",
            "GIT_LITERAL_PATHSPECS": "1",
            "GIT_CONFIG_COUNT": str(len(settings)),
        }
        for number, (key, value) in enumerate(settings.items()):
            environment |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
        try:
            return subprocess.run(
                ["git", *arguments],
                cwd=cwd or self.folder,
                env=environment | dict(env or {}),
                input=given.encode(),
                capture_output=True,
                timeout=TIMEOUT,
            )
        except subprocess.TimeoutExpired:
            raise UnavailableError(f"git {arguments[0]} took over {TIMEOUT:g} s.") from None
        except FileNotFoundError:
            raise InputError("git is not on PATH. Install it.") from None


def _kept(ref: str) -> str:
    """Flat, since `a` and `a/b` cannot both be refs, and branches come and go."""
    return f"refs/fetched/{ref.replace('/', '+')}"
