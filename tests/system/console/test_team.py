"""Two analysts, each in a browser of their own."""

import pytest
from playwright.sync_api import expect

from service.cases import decisions
from tests.cases import file, judged
from tests.system.console.steps import button, glance, outages, shown, sign_in


@pytest.fixture
def case(context):
    return file(context, judged(rule="first", risk=0.6))


@pytest.fixture
def both(new_page, context, case):
    """Ana and Ben, both looking at the same case in the queue."""
    file(context, judged(rule="second", entity="f", risk=0.5))
    pages = [new_page(), new_page()]
    for page, name in zip(pages, ("Ana", "Ben"), strict=True):
        sign_in(page, context, "/queue", "analyst", name=name)
        shown(page, case)
    return pages


def outcomes(context, entity="e"):
    return [decision.outcome for decision in decisions.latest(context, entity, 9)]


def call_it_an_attack(page):
    button(page, "Attack").click()
    button(page, "Confirm attack").click()
    expect(page.locator(".toast")).to_contain_text("Attack")


def test_a_page_that_has_not_caught_up_cannot_overwrite(both, context, case):
    ana, ben = both
    down = outages(ben)
    ben.reload()
    shown(ben, case)
    down.update(["/v1/changes", "/v1/queue"])
    call_it_an_attack(ana)
    button(ben, "False positive").click()
    expect(ben.locator(".toast")).to_contain_text("Nothing was decided")
    expect(ben.locator(".toast")).to_contain_text("Ana")
    expect(ben.locator(".pane .notice")).to_contain_text("Ana")
    assert outcomes(context) == ["attack"]


def test_a_page_follows_and_then_overwrites_only_on_purpose(both, context, case):
    ana, ben = both
    call_it_an_attack(ana)
    expect(ben.locator(".case")).to_have_count(1)
    expect(ben.locator(".pane .notice")).to_contain_text("attack")
    shown(ben, case)
    glance(ben)
    ben.keyboard.press("f")
    expect(ben.get_by_role("dialog")).to_contain_text("has decided it: attack")
    assert outcomes(context) == ["attack"]
    button(ben, "Replace the decision").click()
    expect(ben.locator(".toast")).to_contain_text("False positive")
    assert (outcomes(context), outcomes(context, "f")) == (["false_positive", "attack"], [])


def test_a_batch_with_one_stale_case_decides_none_and_keeps_the_rest_selected(both, context):
    ana, ben = both
    ben.get_by_label("Select all").check()
    call_it_an_attack(ana)
    button(ben, "False positive").click()
    expect(ben.locator(".toast")).to_contain_text("Nothing was decided")
    assert outcomes(context, "f") == []
    expect(ben.get_by_text("1 case selected")).to_be_visible()
    button(ben, "False positive").click()
    expect(ben.get_by_text("Nothing is waiting")).to_be_visible()
    assert (outcomes(context), outcomes(context, "f")) == (["attack"], ["false_positive"])


def test_who_has_a_case_and_their_comments_show_to_the_other(both, context, case):
    ana, ben = both
    ben.goto(f"/#/entities/e/cases/{case}")
    ben.get_by_label("Note").fill("half a thought")
    ana.keyboard.press("m")
    expect(ben.locator(".team")).to_contain_text("Ana")
    button(ana, "Investigating").click()
    ana.get_by_label("Note").fill("Asked the site's owner")
    button(ana, "Comment").click()
    expect(ben.get_by_text("Asked the site's owner")).to_be_visible()
    expect(button(ben, "Investigating")).to_have_attribute("aria-pressed", "true")
    expect(ben.get_by_label("Note")).to_have_value("half a thought")
    expect(ben.get_by_label("Note")).to_be_focused()
    assert outcomes(context) == []
    ana.get_by_label("Assignee").select_option("me")
    expect(ana.locator(".case")).to_have_count(1)
