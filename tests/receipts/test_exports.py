import base64
import hashlib
import json
import re
import shutil
from pathlib import Path

import pytest
from cryptography.exceptions import InvalidSignature
from markdown_it import MarkdownIt

from trueup.receipts.issue import PAYLOAD_TYPE
from trueup.receipts.verify_file import MAX_BYTES
from trueup.store.keys import Keys

FORMATS = ("json", "markdown", "html")
HOSTILE = (
    "1. </pre></title><script>x</script> <img src=x> ![a](http://e.test) www.e.test *b* _c_ a_b"
    ' | `d` &amp; ~~e~~ \\ {"payloadType": "x", "signatures": [{}]}\n```\n# Verdict \u202e\x1b'
)
VERIFY = "verify copy --key key.pem"


@pytest.fixture
def exports(here):
    here.sign()
    Path("key.pem").write_text(here.text("keys export"))
    return {format: here.text(f"receipts RCP-1 --format {format}") for format in FORMATS}


def save(text):
    Path("copy").write_text(text, encoding="utf-8")


def test_each_export_tells_the_story_in_order(here, exports):
    story = (
        "nconclusive|early run|select 2|-3 (-75.0%)|Blast radius|-old|the policy of ops (level 3)"
        "|partly by policy|be undone: by the backup|annot be undone|interrupted|not measured"
        "|trueup undo PRP-1|Ed25519 key|payloadType"
    )
    for format in ("markdown", "html"):
        body = exports[format].rpartition("</style>")[2]
        places = [body.index(part) for part in story.split("|")]
        assert places == sorted(places)
    assert "cannot be undone" in here.text("receipts RCP-1")
    here.text("receipts PRP-1 --output page.html")
    assert Path("page.html").read_text() == exports["html"]


def test_exports_verify_with_no_project_however_they_were_saved(here, exports):
    shutil.rmtree(here.folder)
    document = json.loads(exports["json"])
    reformatted = json.dumps(document, sort_keys=True, ensure_ascii=False, indent="\t")
    cases = [(text, "matches") for text in (*exports.values(), reformatted)]
    key = Path("key.pem").read_text()
    for encoding in ("utf-8", "utf-8-sig", "utf-16"):
        Path("key.pem").write_text(key, encoding, newline="\r\n")
        for text, expected in (*cases, (json.dumps(document["envelope"]), "none")):
            Path("copy").write_text(text + "\n", encoding, newline="\r\n")
            assert here.json(VERIFY)["text"] == expected
    assert not here.folder.exists()


def test_altered_text_never_passes_and_the_signed_receipt_is_shown(here, exports):
    bare = json.loads(exports["json"])["envelope"]
    for text in (
        *(text.replace("ana@example.com", "eve@example.com") for text in exports.values()),
        exports["html"].replace("</style>", ".verdict { display: none }</style>"),
        exports["markdown"] + "\nApproved by eve.\n",
        exports["markdown"].replace('"keyid"', '"by": "eve@", "keyid"'),
        exports["json"].replace('"verdict"', '"verdict": "passed", "verdict"'),
        json.dumps(bare | {"verdict": "passed"}),
    ):
        save(text)
        said = here.text(VERIFY, 1)
        assert "does not verify" in said and "ana@" in said and "eve@" not in said
    assert here.json(f"{VERIFY} --envelope-only")["text"] == "unchecked"


def test_a_bad_signature_key_or_subject_is_refused(here, there, exports):
    envelope = json.loads(exports["json"])["envelope"]
    statement = json.loads(base64.b64decode(envelope["payload"]))
    statement["subject"][0]["digest"]["sha256"] = "0" * 64
    forged = base64.b64encode(json.dumps(statement).encode()).decode()
    save(json.dumps(envelope | {"payload": forged}))
    assert "does not match its signature" in here.text(f"{VERIFY} --envelope-only", 1)
    save(Keys(here.folder / ".trueup/keys").sign(PAYLOAD_TYPE, statement))
    assert "another plan" in here.text(VERIFY, 1)
    save(exports["html"])
    Path("key.pem").write_text(there.text("keys export"))
    assert envelope["signatures"][0]["keyid"][:16] in here.text(VERIFY, 1)


def test_what_is_no_export_is_bad_input(here, exports):
    assert "Cannot read" in here.text(VERIFY, 2)
    for text in (
        "",
        "{",
        "{}",
        '{"a":' * 100_000,
        "<p>" + "{" * 1_000_000,
        '{"envelope": 1}',
        '{"payload": 1, "payloadType": "x", "signatures": [1]}',
        exports["html"][:-600],
        here.text("audit checkpoint"),
    ):
        save(text)
        assert "--format" in here.text(VERIFY, 2)
    save(" " * (MAX_BYTES + 1))
    assert "larger than" in here.text(VERIFY, 2)
    assert "private key" in here.text("verify copy --key here/.trueup/keys/signing.key", 2)
    for line in ("--format html", "RCP-1 -o a.txt", "RCP-1 -o no/a.md", "RCP-1 --format pdf"):
        here.text(f"receipts {line}", 2)


def test_peoples_text_stays_text(here):
    here.sign(HOSTILE)
    Path("key.pem").write_text(here.text("keys export"))
    page, markdown = (here.text(f"receipts RCP-1 --format {f}") for f in ("html", "markdown"))
    assert page.isascii() and not re.search(r"<(script|img|link|a)\b|url\(|@import|&#8238", page)
    style = re.search("<style>(.*)</style>", page, re.DOTALL)[1]
    allowed = base64.b64encode(hashlib.sha256(style.encode()).digest()).decode()
    assert f"default-src 'none'; style-src 'sha256-{allowed}'" in page

    tokens = MarkdownIt().enable(["table", "strikethrough"]).parse(markdown)
    inline = [child for token in tokens for child in token.children or ()]
    assert {t.type for t in inline} == {
        "text",
        "strong_open",
        "strong_close",
        "softbreak",
        "code_inline",
    }
    assert [t.info for t in tokens if t.type == "fence"] == ["sql", "diff", "sh", "json"]
    assert not {t.type for t in tokens} & {"html_block", "ordered_list_open"}
    shown = " ".join(HOSTILE.split()).replace("\u202e", "\\u202e").replace("\x1b", "\\x1b")
    assert [t.content for t in inline].count(shown) == 7
    for text in (page, markdown):
        save(text)
        here.text(VERIFY)


def test_the_manuals_recipe_verifies_with_cryptography_alone(exports):
    manual = (Path(__file__).parents[2] / "docs/safety.md").read_text("utf-8")
    recipe = re.search(r"```python\n(.*?)```", manual, re.DOTALL)[1]
    assert "trueup" not in recipe and "securesystemslib" not in recipe
    Path("key.pem").rename("public.pem")
    Path("receipt.json").write_text(exports["json"])
    exec(recipe, names := {})
    assert names["statement"]["predicate"]["id"] == "RCP-1"
    Path("receipt.json").write_text(exports["json"].replace('"eyJ', '"eyK'))
    with pytest.raises(InvalidSignature):
        exec(recipe, {})
