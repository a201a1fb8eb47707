"""Reviews random branches of the dbt projects named, and checks each answer against a real build.

A project is a folder whose profiles.yml has the DuckDB targets `prod` (the default) and `dev`: two
schemas of one file, with a relative path and the sources loaded. The folder is not changed.
"""

import argparse
import json
import math
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from itertools import cycle
from pathlib import Path
from random import Random
from statistics import median

import duckdb
import yaml
from drill import table

from trueup.features.drill.mutations.files import OPERATORS

CONFIG = re.compile(r"\{\{\s*config\(.*?\)\s*\}\}", re.DOTALL)
KEYWORD = re.compile(r"\{\{.*?\}\}|\{%.*?%\}|'[^']*'|\b(select|from|where|join|as|on)\b", re.DOTALL)


def split(text):
    return "".join(CONFIG.findall(text)), CONFIG.sub("", text)


def wrap_in_a_cte(path, text):
    config, body = split(text)
    return {path: f"{config}\nwith wrapped as (\n{body}\n)\nselect * from wrapped\n"}


def rename_a_cte(path, text):
    for name in re.findall(r"\b(\w+) as \(", text):
        renamed = re.sub(rf"(?<![\w.]){name}(?= as \(|\.)", f"{name}_rows", text)
        renamed, readers = re.subn(rf"\b(from|join)(\s+){name}\b", rf"\1\2{name}_rows", renamed)
        if readers:
            return {path: renamed}
    return None


def reformat(path, text):
    upper = KEYWORD.sub(lambda word: word[0].upper() if word[1] else word[0], text)
    return {path: "-- Keywords in capitals.\n" + upper.replace("\n    ", "\n  ")}


def split_in_two(path, text):
    config, body = split(text)
    part = path.with_stem(f"{path.stem}_part")
    return {part: body, path: f"{config}\nselect * from {{{{ ref('{part.stem}') }}}}\n"}


def move_into_a_macro(path, text):
    config, body = split(text)
    name = f"{path.stem}_query"
    return {
        Path("macros", f"{name}.sql"): f"{{% macro {name}() %}}\n{body}\n{{% endmacro %}}\n",
        path: f"{config}\n{{{{ {name}() }}}}\n",
    }


def add_a_true_filter(path, text):
    config, body = split(text)
    return {path: f"{config}\nselect * from (\n{body}\n) as every_row where 1 = 1\n"}


REFACTORINGS = (
    *(wrap_in_a_cte, rename_a_cte, reformat, split_in_two, move_into_a_macro, add_a_true_filter),
)


class Project:
    def __init__(self, source, folder, recce):
        self.name, self.folder, self.recce = source.name, folder, recce
        shutil.copytree(source, folder, ignore=shutil.ignore_patterns(".git", "target", ".trueup"))
        (folder / ".gitignore").write_text(
            "target*/\nlogs/\ndbt_packages/\n*.duckdb*\n.user.yml\nrecce*\n"
        )
        self.run("dbt", "build", check=True)
        self.run("dbt", "docs", "generate", check=True)
        shutil.copytree(folder / "target", folder / "target-base")
        self.base = self.nodes("target-base")
        (self.file,) = folder.rglob("*.duckdb")
        self.healthy = shutil.copy(self.file, folder.with_suffix(".healthy"))
        self.unstable = self.depends_on_row_order()
        self.run("git", "init", "-b", "main", check=True)
        self.commit()

    def depends_on_row_order(self):
        """The columns that the base gives differently from shuffled inputs. They have no truth."""
        with duckdb.connect(self.file) as connection:
            for name in connection.sql(
                "select table_schema, table_name from information_schema.tables "
                "where table_type = 'BASE TABLE'"
            ).fetchall():
                quoted = '"{}"."{}"'.format(*name)
                connection.execute(
                    f"create or replace table {quoted} as from {quoted} as t order by hash(t)"
                )
        self.run("dbt", "run", "-t", "dev", "--defer", "--state", "target-base", check=True)
        return {
            id: {name for name in names if differ(before, after, [name])}
            for id, names, before, after in self.compare(self.built())
        }

    def compare(self, built):
        with duckdb.connect(self.file, read_only=True) as connection:
            for id, relation in built.items():
                before = rows_of(connection, self.base[id]["relation_name"])
                after = rows_of(connection, relation)
                yield id, list((before or after or [{}])[0]), before, after

    def run(self, *command, check=False):
        done = subprocess.run(command, cwd=self.folder, capture_output=True, text=True, check=False)
        if check and done.returncode:
            sys.exit(f"{command} failed in {self.name}:\n{done.stdout[-3000:]}{done.stderr}")
        return done

    def timed(self, *command, check=False):
        began = time.monotonic()
        return self.run(*command, check=check), time.monotonic() - began

    def commit(self):
        self.run("git", "add", ".", check=True)
        who = ("-c", "user.name=Benchmark", "-c", "user.email=benchmark@example.com")
        self.run("git", *who, "commit", "-m", "Change", check=True)

    def nodes(self, target):
        return json.loads((self.folder / target / "manifest.json").read_text())["nodes"]

    def branch(self, files):
        self.run("git", "checkout", "-B", "branch", "main", check=True)
        shutil.copy(self.healthy, self.file)
        for path, text in files.items():
            (self.folder / path).parent.mkdir(exist_ok=True)
            (self.folder / path).write_text(text)
        self.commit()

    def files(self, suffix):
        paths = sorted(
            Path(node["original_file_path"])
            for id, node in self.base.items()
            if id.startswith(("model.", "seed.")) and node["original_file_path"].endswith(suffix)
        )
        return [(p, self.run("git", "show", f"main:{p}", check=True).stdout) for p in paths]

    def build(self):
        """The tables that the branch gives, or None if it does not build, and the seconds."""
        options = ("-t", "dev", "-s", "state:modified+", "--defer", "--state", "target-base")
        done, seconds = self.timed("dbt", "build", *options)
        if done.returncode:  # a failing test skips what lies below, whose rows are wanted too
            untested = ("--exclude-resource-type", "test", "unit_test")
            if self.run("dbt", "build", *options, *untested).returncode:
                return None, seconds
        return self.built(), seconds

    def built(self):
        results = json.loads((self.folder / "target/run_results.json").read_text())["results"]
        nodes = self.nodes("target")
        ids = (one["unique_id"] for one in results if one["unique_id"] in self.base)
        return {id: name for id in ids if (name := nodes[id].get("relation_name"))}

    def unique_column(self, id):
        tests = (node for node in self.base.values() if node.get("attached_node") == id)
        unique = (t for t in tests if (t.get("test_metadata") or {}).get("name") == "unique")
        return next((test["column_name"] for test in unique), None)

    def time_recce(self, built):
        """Its two default checks, and the one that names columns wherever a key is declared."""
        checks = [
            {"name": "Rows", "type": "row_count_diff", "params": {"select": "state:modified+"}},
            {"name": "Schema", "type": "schema_diff"},
        ]
        for id in built:
            if key := self.unique_column(id):
                params = {"model": self.base[id]["name"], "primary_key": key}
                checks.append({"name": id, "type": "value_diff", "params": params})
        (self.folder / "recce.yml").write_text(yaml.safe_dump({"checks": checks}))
        catalog = self.timed("dbt", "docs", "generate", "-t", "dev", "--no-compile", check=True)
        return catalog[1] + self.timed(self.recce, "run", "--target", "dev", check=True)[1]


def rows_of(connection, relation):
    cursor = connection.execute(f"select * from {relation}")
    names = [column[0] for column in cursor.description]
    return [dict(zip(names, row, strict=True)) for row in cursor.fetchall()]


def same(one, other):
    if isinstance(one, float) and isinstance(other, float):  # sums depend on the order of rows
        return math.isclose(one, other, rel_tol=1e-9) or repr(one) == repr(other)
    return one == other


def differ(before, after, names):
    """Whether these columns hold other rows, in any order."""

    def ordered(rows):
        return sorted(
            ([row[name] for name in names] for row in rows),
            key=lambda row: [f"{v:.6g}" if isinstance(v, float) else repr(v) for v in row],
        )

    pairs = zip(ordered(before), ordered(after), strict=False)
    return len(before) != len(after) or not all(all(map(same, *pair)) for pair in pairs)


def mistake(before, after, names, diff):
    """What a reported diff has wrong, worked out from the two builds' rows in Python."""
    if not differ(before, after, names):
        return diff and "reported, and did not change"
    if not diff:
        return "changed, and was not reported"
    if diff["added"] - diff["removed"] != len(after) - len(before):
        return "wrong count of rows"
    key = diff["key"] or ()
    old, new = ({tuple(r[k] for k in key): r for r in rows} for rows in (before, after))
    if key and (len(old), len(new)) == (len(before), len(after)):
        paired = [(old[k], new[k]) for k in old.keys() & new.keys()]
        columns = Counter(n for was, now in paired for n in names if not same(was[n], now[n]))
        right = (len(new.keys() - old.keys()), dict(columns))
        told = {name: rows for name, rows in diff["columns"].items() if name in names}
        return right != (diff["added"], told) and f"should have been {right}"
    moved = {name for name in names if differ(before, after, [name])}
    unnamed = len(before) == len(after) and moved - set(diff["columns"])
    return unnamed and f"does not name {sorted(unnamed)}"


def play(project, what, files):
    project.branch(files)
    done, seconds = project.timed(
        sys.executable, "-m", "trueup", "review", "--base", "main", "--json"
    )
    if not done.stdout:
        sys.exit(f"The review of {what} gave no answer:\n{done.stderr}")
    answer = json.loads(done.stdout)
    built, build_seconds = project.build()
    errors = [one["rule"] for one in answer["findings"] if one["severity"] == "error"]
    if built is None:
        return {"kind": "broken", "wrong": [] if errors else ["no error"], "what": what}
    diffs, wrong, changes = {one["asset"]: one for one in answer["diffs"]}, [], False
    for id, every, before, after in project.compare(built):
        names = [name for name in every if name not in project.unstable.get(id, ())]
        changes |= differ(before, after, names)
        if why := mistake(before, after, names, diffs.pop(id, None)):
            wrong.append(f"{project.base[id]['name']}: {why}")
    wrong += [f"{id}: reported, and not reached" for id in diffs]
    quiet = ("identical", "new_columns", *["unstable"] * any(map(project.unstable.get, built)))
    if not changes and (errors or answer["verdict"] not in quiet):
        wrong.append(f"flagged: {answer['verdict']} {errors}")
    return {
        "kind": "changes" if changes else "harmless",
        "wrong": wrong,
        "what": what,
        "review": seconds,
        "build": build_seconds,
        "recce": project.time_recce(built) if project.recce else 0,
    }


def branches(project, random, each):
    """Refactorings, then mutations until as many have changed a result."""
    played = []

    def add(what, files):
        played.append(play(project, what, files))
        print(project.name, json.dumps(played[-1]), file=sys.stderr)

    for refactor, _ in zip(cycle(REFACTORINGS), range(each), strict=False):
        models = project.files(".sql")
        random.shuffle(models)
        path, files = next((p, files) for p, text in models if (files := refactor(p, text)))
        add(f"{path.stem}: {refactor.__name__}", files)
    operators = cycle(OPERATORS.values())
    while sum(one["kind"] == "changes" for one in played) < each:
        suffix, mutate = next(operators)
        candidates = project.files(suffix)
        random.shuffle(candidates)
        edits = ((path, edit) for path, text in candidates if (edit := mutate(random, text)))
        if found := next(edits, None):
            path, (words, text) = found
            add(f"{path.stem}: {words}", {path: text})
    return played


def figures(played):
    def right(kind):
        own = [one for one in played if one["kind"] == kind]
        return f"{sum(not one['wrong'] for one in own)} of {len(own)}"

    timed = [one for one in played if "review" in one]
    ratios = [one["review"] / (one["build"] + one["recce"]) for one in timed]
    return [
        *map(right, ("changes", "harmless", "broken")),
        *(f"{median(one[part] for one in timed):.1f}" for part in ("review", "build", "recce")),
        f"{median(ratios):.2f}",
        f"{max(ratios):.2f}",
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("projects", nargs="+", type=Path)
    parser.add_argument("--recce", help="Recce's program, with its telemetry turned off")
    parser.add_argument("--each", type=int, default=6, help="branches of each kind in a project")
    parser.add_argument("--seed", type=int, default=0)
    options, played = parser.parse_args(), {}
    for source in options.projects:
        with tempfile.TemporaryDirectory() as name:
            project = Project(source.resolve(), Path(name) / "project", options.recce)
            played[project.name] = branches(project, Random(options.seed), options.each)
    rows = [[name, *figures(own)] for name, own in played.items()]
    rows.append(["All", *figures([one for own in played.values() for one in own])])
    header = ("Project", "Changes right", "Harmless and quiet", "Broken, with an error")
    print(table((*header, "Review s", "Build s", "Recce s", "Median ratio", "Worst"), rows))
    for name, own in played.items():
        for one in own:
            print(*(f"- {name}, {one['what']}: {why}\n" for why in one["wrong"]), sep="", end="")


if __name__ == "__main__":
    main()
