"""A decision or an undo does what the screen showed, wholly or not at all."""

import re

import pytest
from playwright.sync_api import expect

from service.cases import decisions
from service.entities import policy
from tests.cases import file, judged
from tests.system.console.steps import button, glance, link, shown, sign_in


def made(context, entity="e"):
    """The decisions that stand, as each case's outcome."""
    return {d.case_id: d.outcome for d in decisions.latest(context, entity, 100) if not d.undone}


@pytest.fixture
def three(context):
    """Three cases, in the queue's order."""
    return [file(context, judged(rule=str(n), risk=0.5 - n / 10)) for n in range(3)]


def test_only_the_ticked_examples_become_labels(page, context):
    paths = [b"/shop?q=shoes", b"/shop?q=1 union select", b"/help?topic=hats"]
    case = file(context, *(judged(b"GET %s" % path, pattern=path[-8:].hex()) for path in paths))
    sign_in(page, context, "/queue")
    page.locator(".example", has_text="shoes").get_by_role("checkbox").uncheck()
    page.keyboard.press("a")
    dialog = page.get_by_role("dialog")
    dialog.locator(".line", has_text="hats").get_by_role("checkbox").uncheck()
    expect(dialog).to_contain_text("labels 1 of 3 examples")
    button(page, "Confirm attack").click()
    expect(page.locator(".toast")).to_contain_text("1 label.")
    assert [d.examples for d in decisions.latest(context, "e", 9)] == [[2]]
    shown(page, case)
    expect(page.locator(".pane")).to_contain_text("labels 2 examples")


def test_a_search_by_address_shows_and_labels_that_addresss_alerts(page, context):
    closed = {"action": "close", "reason": "classified"}
    file(context, *(judged(b"GET /%d" % n, src_ip=f"192.0.2.{n}", **closed) for n in range(1, 30)))
    sign_in(page, context, "/closed")
    page.get_by_label("Address").fill("192.0.2.17")
    expect(page.locator(".pane .payload")).to_have_text(["GET /17"])
    page.keyboard.press("Enter")
    page.keyboard.press("Enter")
    expect(page.locator("pre.payload")).to_have_text(["GET /17"])
    button(page, "Attack").click()
    button(page, "Confirm attack").click()
    expect(page.get_by_role("dialog", name="Closing is suspended")).to_be_visible()
    assert [d.examples for d in decisions.latest(context, "e", 9)] == [[17]]


def test_undo_on_a_cases_page_leaves_the_rest_of_a_batch(page, context, three):
    sign_in(page, context, "/queue")
    page.get_by_label("Select all").check()
    button(page, "False positive").click()
    expect(page.get_by_text("Nothing is waiting")).to_be_visible()
    page.goto(f"/#/entities/e/cases/{three[1]}")
    button(page, "Undo").click()
    expect(page.get_by_role("dialog")).to_contain_text("2 other cases")
    button(page, "Undo for this case").click()
    expect(page.get_by_text("Undone", exact=True)).to_be_visible()
    assert made(context).keys() == {three[0], three[2]}


def test_a_batch_whose_answer_is_lost_can_be_sent_again_and_counts_once(page, context):
    for entity in ("e", "f"):
        file(context, judged(entity=entity))
    answers_to_lose = set()

    def maybe_lose_the_answer(route):
        if route.request.method not in answers_to_lose:
            return route.continue_()
        answers_to_lose.clear()
        route.fetch()
        return route.abort()

    # Before the page loads: a request can slip past a route that has only just been set.
    page.route(re.compile("/v1/decisions"), maybe_lose_the_answer)
    sign_in(page, context, "/queue")
    page.get_by_label("Select all").check()
    for key, method, waiting in (("f", "POST", 0), ("u", "DELETE", 2)):
        answers_to_lose.add(method)
        page.keyboard.press(key)
        button(page, "Try again").click()
        expect(page.locator(".toast")).to_contain_text("2 cases")
        expect(page.locator(".case")).to_have_count(waiting)
        assert len(made(context, "e") | made(context, "f")) == 2 - waiting
    assert len(decisions.latest(context, "e", 9)) == 1


def test_u_never_undoes_what_is_not_in_view(page, context, three):
    sign_in(page, context, "/queue")
    shown(page, three[0])
    page.keyboard.press("f")
    shown(page, three[1])
    page.keyboard.press("j")
    page.keyboard.press("u")
    expect(page.get_by_role("dialog")).to_contain_text("False positive: “Rule 0”")
    button(page, "Cancel").click()
    page.keyboard.press("Enter")
    expect(page.locator("h1")).to_have_text("Rule 2")
    page.keyboard.press("u")
    expect(page.locator(".toast")).to_contain_text("nothing to undo")
    button(page, "Sign out").click()
    sign_in(page, context, "/queue", name="Ben")
    page.keyboard.press("u")
    expect(page.locator(".toast")).to_contain_text("nothing to undo")
    assert made(context) == {three[0]: "false_positive"}


def test_a_note_stays_with_its_case_and_a_key_straight_after_j_counts(page, context, three):
    sign_in(page, context, "/queue")
    page.get_by_label("Note").fill("about the first")
    page.keyboard.press("Escape")
    page.keyboard.type("jjf")
    expect(page.locator(".case")).to_have_count(2)
    page.keyboard.press("k")
    expect(page.get_by_label("Note")).to_have_value("about the first")
    page.keyboard.press("h")
    expect(page.locator(".case")).to_have_count(1)
    comments = {d.case_id: d.comment for d in decisions.latest(context, "e", 9)}
    assert comments == {three[0]: "about the first", three[2]: ""}


def test_a_key_pressed_twice_decides_one_case(page, context, three):
    sign_in(page, context, "/queue")
    shown(page, three[0])
    # The second stroke comes at once, and a third the moment that the next case shows.
    page.evaluate(
        """next => {
          const press = () => document.body.dispatchEvent(
            new KeyboardEvent("keydown", { key: "f", bubbles: true }));
          const watcher = new MutationObserver(() => {
            if (!document.querySelector(`.pane a[href$="${next}"]`)) return;
            watcher.disconnect();
            press();
          });
          watcher.observe(document.body, { childList: true, subtree: true });
          press();
          press();
        }""",
        three[1],
    )
    expect(page.locator(".decide")).to_contain_text("only just appeared")
    assert made(context).keys() == {three[0]}
    glance(page)
    page.keyboard.press("d")
    shown(page, three[2])
    assert made(context)[three[1]] == "duplicate"
    assert policy.label_counts(context, "e") == {"attack": 0, "benign": 1}


def test_the_cursor_keeps_its_place_and_enter_works_after_a_click(page, context, three):
    sign_in(page, context, "/queue")
    button(page, "Review").click()
    shown(page, three[0])
    page.keyboard.press("j")
    page.keyboard.press("Enter")
    expect(page.locator("h1")).to_have_text("Rule 1")
    page.keyboard.press("f")
    expect(page.locator(".notice")).to_contain_text("Ana")
    page.keyboard.press("Escape")
    shown(page, three[2])


def test_the_queue_filters_and_sorts_by_severity(page, context):
    for rule, (level, risk) in enumerate([("low", 0.9), ("high", 0.2), ("critical", 0.1)]):
        file(context, judged(rule=str(rule), severity=level, risk=risk))
    sign_in(page, context, "/queue")
    page.get_by_label("Order").select_option("severity")
    expect(page.locator(".case .severity")).to_have_text(["Critical", "High", "Low"])
    page.get_by_label("Severity").select_option("high")
    expect(page.locator(".case .severity")).to_have_text(["Critical", "High"])


def test_an_incident_leads_the_queue_has_a_timeline_and_is_decided_whole(page, context):
    within = {"incident": "ab" * 8, "src_ip": "198.51.100.7"}
    other = file(context, judged(rule="other", risk=0.99))
    file(context, judged(b"GET /robots.txt", "probe", minute=1, src_ip=within["src_ip"]))
    file(
        context,
        judged(b"GET /?c=id", "shell", 9, action="escalate", trigger="escalation", **within),
    )
    sign_in(page, context, "/queue")
    expect(page.locator(".tally")).to_contain_text("1 incident and 1 case")
    expect(page.locator(".case").first).to_contain_text("Incident")
    link(page, "Timeline").click()
    expect(page.locator(".timeline a")).to_have_text(["Rule probe", "Rule shell"])
    expect(page.locator(".timeline li").first).to_contain_text("Before it opened")
    page.keyboard.press("a")
    button(page, "Confirm attack").click()
    expect(page.locator(".toast")).to_contain_text("2 labels")
    page.keyboard.press("Escape")
    shown(page, other)
    expect(page.locator(".case")).to_have_count(1)


@pytest.mark.parametrize("focused", ["button[type=button]", "input[name=family]"])
def test_a_key_straight_after_a_cancelled_dialog_counts(page, context, three, focused):
    sign_in(page, context, "/queue")
    shown(page, three[0])
    page.keyboard.press("a")
    # Without letting the browser draw a frame between the click and the key.
    page.get_by_role("dialog").locator(focused).evaluate("""async (control) => {
        control.focus();
        control.form.querySelector("button[type=button]").click();
        for (let turn = 0; turn < 10; turn++) await null;
        const press = new KeyboardEvent("keydown", { key: "f", bubbles: true });
        document.activeElement.dispatchEvent(press);
    }""")
    shown(page, three[1])
    assert made(context) == {three[0]: "false_positive"}
