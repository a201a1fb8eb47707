import re
from pathlib import Path

import pytest

from trueup.core.errors import InputError
from trueup.core.settings import AssetSettings, Domain, ScanSettings
from trueup.workspace.config import Config, load_config

BASE = "version: 1\ndomains:\n  default:\n    owners: [a@example.com]\n"
DOCS = Path(__file__).parents[2] / "docs"


def load(folder, text):
    (folder / "trueup.yml").write_bytes(text.encode("utf-8", "surrogateescape"))
    return load_config(folder)


def test_a_file_from_windows_is_read(tmp_path):
    text = "\ufeff" + BASE + "holidays: au-vic\nvars: {start: 2026-01-01}\n"
    config = load(tmp_path, text.replace("\n", "\r\n"))
    assert (config.holidays, config.vars) == ("AU-VIC", {"start": "2026-01-01"})
    assert (config.domains["default"].level, config.scan.budget) == (2, 900)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (BASE + "timezon: UTC", "trueup.yml:5: timezon: unknown setting. Did you mean timezone?"),
        (BASE.replace("owners", "owner"), ":4: domains.default.owner: unknown setting. Did you"),
        (BASE + "assets:\n  a:\n    evnt_time: x", ":7: assets.a.evnt_time: unknown setting. Did"),
        (BASE + "timezone: Europe/Pariss", "Did you mean Europe/Paris"),
        (BASE + "    level: 5", ":5: domains.default.level: must be a whole number from 0"),
        (BASE + "    level: true", "must be a whole number from 0"),
        (BASE.replace("[a@example.com]", "a@example.com"), "must be a list"),
        (BASE.replace("a@example.com", ""), "owners: must not be empty"),
        (BASE.replace("a@example.com", "data team"), "not one e-mail address"),
        (BASE.replace("1", "2"), "reads version 1"),
        (BASE + "scan: {budget: 0}", "scan.budget: must be greater than 0"),
        (BASE + "holidays: XX", "not a known country"),
        (BASE + "store: a\nstore: hunter2", ":6: not valid YAML: found duplicate key"),
        (BASE + "store: [hunter2", "not valid YAML"),
        (BASE + "vars: &a {b: *a}", "Use fewer aliases"),
        ("version: 1", "domains: this setting is required"),
        ("", "trueup init"),
        ("\udcff", "not UTF-8"),
        pytest.param("#" * 1_000_001, "larger than", id="large"),
    ],
)
def test_a_mistake_gets_one_line(tmp_path, text, message):
    with pytest.raises(InputError) as raised:
        load(tmp_path, text)
    [line] = str(raised.value).splitlines()
    assert message in line and "hunter2" not in line


def test_a_missing_file_points_to_init(tmp_path):
    with pytest.raises(InputError, match="trueup init"):
        load_config(tmp_path)


def test_the_manual_names_every_setting_and_its_example_loads(tmp_path):
    named = re.findall(
        r"`(?:domains\.NAME\.)?(\w+)(?:\[]|\.NAME)?`", (DOCS / "reference.md").read_text()
    )
    for section in (Config, Domain, ScanSettings, AssetSettings):
        assert [name for name in section.model_fields if name not in named] == []
    example = (DOCS / "concepts.md").read_text().split("```yaml")[1].split("```")[0]
    assert load(tmp_path, example).assets
