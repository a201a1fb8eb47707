"""What follows a button: a message from the real result, or the form again with what was typed."""

import re
from html import unescape
from importlib.resources import files
from pathlib import Path

import httpx
from control.shop import ASSET
from web.conftest import HOSTILE
from web.servers import in_thread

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
        assert tone == "busy" and "has not run yet" in text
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
        )
    assert [answer.status_code for answer in answers] == [409, 409, 409, 403]
    assert all('<dd class="lines">a long thought</dd>' in answer.text for answer in answers)
