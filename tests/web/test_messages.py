"""What follows a button: a message from the real result, or the form again with what was typed."""

import re
from html import unescape
from importlib.resources import files
from pathlib import Path

import duckdb
import httpx
from control.shop import ASSET, Shop
from web.conftest import HOSTILE
from web.servers import ended, in_thread, token_for, working

from trueup.features.assistant.skills import save_skill, skill_text, skills
from trueup.web import actions, messages

INCIDENT, SALES = "/p/shop/incidents/INC-1", "/p/shop/catalog/sales"


def message(page):
    """Its tone and text."""
    found = re.search(
        r'id="message"[^>]*>\s*<p class="banner lines (\w+)"[^>]*>(.*?)</p>', page.text
    )
    return found and (found[1], unescape(re.sub("<.*?>", "", found[2])))


def told(pages, action, **fields):
    answer = pages.press(action, **fields)
    return message(pages.get(answer.headers["location"]) if answer.is_redirect else answer)


def test_every_button_has_words_for_its_result():
    sources = (file.read_text() for file in Path(str(files("trueup"))).rglob("*.html"))
    buttons = {name for text in sources for name in re.findall(r'\bform\("(\w+)"', text)}
    assert len(buttons) > 30 and buttons <= {*actions.wordings(), *actions.SHOWN}


def test_a_message_is_shown_once_by_any_instance_and_no_link_makes_one(shop, home, served):
    shop.offer()
    with served.browser() as pages, served.browser() as other, in_thread(home) as second:
        back = f"{INCIDENT}?kept=1"
        assert pages.press("reject", id="PRP-1", back=back).headers["location"] == back
        other.cookies.set(messages.COOKIE, pages.cookies[messages.COOKIE])
        assert message(other.get(INCIDENT)) is None
        assert message(pages.get("/p/shop/tasks")) is None
        assert message(pages.get(INCIDENT, headers={"Trueup-Refresh": "1"})) is None
        assert message(pages.get(second.url + back)) == ("quiet", "PRP-1 is rejected.")
        assert message(pages.get(back)) is None
        assert message(pages.get(f"{INCIDENT}?done=approve")) is None
        for junk in ("", ".", "a.b", "%ff.%ff"):
            cookies = dict(pages.cookies) | {messages.COOKIE: junk}
            assert httpx.get(served.url + INCIDENT, cookies=cookies).status_code == 200


def test_a_decision_says_what_it_did_and_what_it_did_not(shop, served):
    shop.offer()
    hold = shop.propose(kind="hold_sync", title="Hold the sync", plan=None, rehearsal=None)
    with served.browser() as pages:
        tone, text = told(pages, "approve", id=hold)
        assert tone == "wary" and "Marked as done: Hold the sync" in text and "still waits" in text
        tone, text = told(pages, "approve", id="PRP-1")
        assert tone == "busy" and "handed to the workers as TSK-1" in text
        assert told(pages, "reject", id="PRP-1")[1] == "PRP-1 is cancelled. None of its steps ran."
        assert told(pages, "reject", id="PRP-1")[0] == "bad"
        assert "Nothing was stopped" in told(pages, "resume")[1]


def test_a_refused_form_comes_back_open_with_what_was_typed(shop, served):
    typed = {"name": HOSTILE, "kind": "report", "owners": "Finance Team", "deadline": "07:00"}
    with served.browser() as pages:
        answer = pages.press("add_note", back=SALES, fixed="reads", reads=ASSET, **typed)
        assert answer.status_code == 422 and "is not a hop's name" in message(answer)[1]
        assert "<script>alert" not in answer.text and f'href="{SALES}?column=id' in answer.text
        before, form = answer.text.split('id="refused"')
        assert " open" in before.rpartition("<details")[2].partition(">")[0]
        form = unescape(form.partition("</form>")[0])
        assert all(f'value="{typed[name]}"' in form for name in ("name", "owners", "deadline"))
        assert re.findall(r'selected="">(\w+)', form) == ["report"]

        skill = "\nno </textarea> front matter"
        answer = pages.press("save_skill", back="/p/shop/chat/skills", text=skill)
        assert unescape(re.search("<textarea.*?>\n(.*?)</textarea>", answer.text, re.S)[1]) == skill


def test_what_was_typed_is_shown_where_its_form_is_gone(shop, served, trueup):
    shop.offer()
    trueup("reject PRP-1")
    form = {"fixed": "id", "id": "PRP-1", "reason": "a long thought"}
    with served.browser() as pages:
        answers = (
            pages.press("reject", back=INCIDENT, **form),
            pages.press("reject", back="/p/shop/incidents/INC-9", **form),
            pages.press("reject", back="/p/shop/events", **form),
            pages.post("/p/shop/do/reject", data=form),  # from an earlier session
            httpx.post(f"{served.url}/p/shop/do/reject", data=form),  # signed out
        )
    assert [answer.status_code for answer in answers] == [409, 409, 409, 403, 401]
    assert all('<dd class="lines">a long thought</dd>' in answer.text for answer in answers)


def test_a_refused_undo_is_never_green(shop, home, served, api, trueup):
    shop.offer()
    trueup("approve PRP-1 --wait")
    shop.sql("update shop.sales set amount = 99 where id = 3")
    with served.browser() as pages, working(home):
        assert told(pages, "undo", id="PRP-1", back=INCIDENT)[0] == "busy"
        assert ended(api, "TSK-3")["status"] == "failed"
        assert re.search(r"banner bad[^>]*>.*was not run", pages.get(INCIDENT).text)
        asked = pages.get("/p/shop/tasks/TSK-2").text
    assert 'pill quiet">answered' in asked and 'href="/p/shop/tasks/TSK-3"' in asked


def test_receipts_and_the_stop_switch_cover_every_project(shop, home, trueup, tmp_path):
    shop.offer()
    trueup("approve PRP-1 --wait")
    trueup("undo PRP-1 --wait")
    trueup("stop --reason drill")
    (first := Shop(tmp_path / "first")).folder.mkdir()
    duckdb.connect(tmp_path / "first.duckdb").close()
    first.create({"type": "duckdb", "path": str(tmp_path / "first.duckdb")})
    (first.folder / "dbt_project.yml").write_text('{"name": "first", "profile": "shop"}')
    with first.open() as other, in_thread(other, home) as server, server.browser() as pages:
        listed = pages.get("/p/first/receipts").text
        assert "/p/shop/receipts/RCP-1" in listed and listed.count("passed, then undone") == 1
        switch = pages.get("/p/first/stop").text
        assert all(
            said in switch for said in ("partly stopped", "drill", ">Resume<", ">Stop every")
        )
        assert told(pages, "resume", project="first")[0] == "good"
        assert pages.get("/p/first/stop").text.count("not stopped") == 2
        first.configure(default={"owners": ["else@example.com"]})
        pages.press("stop", "first")
        tone, text = told(pages, "resume", project="first")
        assert tone == "bad" and text.startswith("Done for shop, but not first.")


def test_a_note_keeps_its_owners_whole_and_is_edited_and_removed(served, api, trueup):
    def noted():
        return [(n["owners"], n["deadline"], n["kind"]) for n in api.get("/notes").json()["notes"]]

    note = {"name": "census.crm", "reads": ASSET, "owners": "Finance Team, ops@example.com"}
    with served.browser() as pages:
        assert told(pages, "add_note", deadline="07:00", **note)[0] == "good"
        assert noted() == [(["Finance Team", "ops@example.com"], "07:00", "sync")]
        assert 'value="Finance Team, ops@example.com"' in pages.get(SALES).text
        trueup("note edit census.crm --kind report")
        assert api.post("/notes/census.crm/edit", json={"owners": ["Ana Li"]}).is_success
        assert noted() == [(["Ana Li"], "07:00", "report")]
        assert told(pages, "edit_note", name="census.crm", deadline="7 am")[0] == "bad"
        told(pages, "edit_note", name="census.crm", owners="", deadline="")
        assert noted() == [([], None, "report")]
        back = "/p/shop/catalog/external.census.crm"
        assert "is removed" in told(pages, "remove_note", name="census.crm", back=back)[1]
    assert noted() == [] and api.post("/notes/census.crm/edit", json={}).status_code == 404


def test_a_rejected_fact_is_not_said_to_be_proposed(served):
    with served.browser() as pages:
        assert told(pages, "propose_fact", asset="sales", text="It is late.")[0] == "busy"
        pages.press("decide_fact", id="FCT-1", status="rejected")
        tone, text = told(pages, "propose_fact", asset="sales", text="it is late.")
        assert tone == "wary" and "Nothing was proposed" in text and "rejected" in text
        assert ">Promote<" in pages.get(SALES).text.partition("rejected-facts")[2]


def test_a_skill_is_replaced_only_on_purpose(home, served, api):
    def text(name, body):
        return f"---\nname: {name}\ndescription: 'When: closing.'\n---\n{body}"

    first = save_skill(home, text("close", "Accruals."), {"notes.md": "More."})
    save_skill(home, text("open", "Open."), {})
    with served.browser() as pages:
        assert told(pages, "save_skill", text=text("close", "Other."))[0] == "bad"
        assert told(pages, "edit_skill", name="open", text=text("close", "Other."))[0] == "bad"
        assert skills(home)["close"] == first and "open" in skills(home)
        renamed = skill_text(first.but(name="shut"))
        assert told(pages, "edit_skill", name="close", text=renamed)[0] == "good"
    assert skills(home)["shut"] == first.but(name="shut") and "close" not in skills(home)
    assert api.post("/skills", json={"text": text("shut", "New."), "replace": True}).is_success
    assert skills(home)["shut"].body == "New."


def test_revoking_goes_by_id_before_name(home, served):
    for name in ("first", "second"):
        token_for(home, name=name)
    with home.store.transaction() as tx:  # as an earlier release allowed
        tx.save_token(tx.token("TOK-2").but(name="TOK-1"))
    with served.browser() as pages:
        assert told(pages, "revoke_token", id="TOK-1")[1] == "The token first (TOK-1) is revoked."
        assert "looks like a token's id" in told(pages, "create_token", name="tok-2")[1]
    with home.store.reading() as tx:
        assert not tx.token("TOK-2").revoked_at
