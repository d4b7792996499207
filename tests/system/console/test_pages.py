"""Signing in, and what every page must do."""

from playwright.sync_api import expect

from service.access import tokens
from service.store import gaps, runs
from tests.service.homes import alerts, scored
from tests.system.console.steps import button, outages, sign_in


def test_signing_in_and_out(page, context):
    page.goto("/")
    page.get_by_label("Access token").fill("wrong ✗")
    button(page, "Sign in").click()
    expect(page.get_by_role("alert")).to_contain_text("unknown, revoked or expired")
    sign_in(page, context, "/")
    page.reload()
    expect(page.get_by_text("No alerts in this period")).to_be_visible()
    assert page.evaluate("[document.cookie, localStorage.length]") == ["", 0]
    button(page, "Sign out").click()
    expect(button(page, "Sign in")).to_be_visible()
    token = sign_in(page, context, "/")
    tokens.revoke(context, token.id, "test")
    page.goto("/#/queue")
    expect(page.get_by_role("alert")).to_contain_text("Your session has ended")


def test_a_poll_that_is_refused_while_signing_out_is_no_ended_session(page, context):
    held = []

    def hold_the_answer(route):
        if route.request.method != "DELETE":
            return route.continue_()
        return held.append((route, route.fetch()))

    page.route("**/v1/session", hold_the_answer)
    sign_in(page, context, "/queue")
    button(page, "Sign out").click()
    # There is a second only if the first has left the page as it was.
    for _ in range(2):
        page.wait_for_event("response", lambda r: r.status == 401 and r.url.endswith("/changes"))
    [(route, answer)] = held
    route.fulfill(response=answer)
    expect(page.get_by_label("Access token")).to_be_visible()
    expect(page.get_by_text("Your session has ended")).to_have_count(0)


def test_every_page_loads_or_says_why_not(page, context):
    scored(context, alerts(traffic="log4shell"))
    down = outages(page)
    sign_in(page, context, "/")
    for path, text in [
        ("/overview", "Alerts by action"),
        ("/entities", "payload episodes"),
        ("/federation", "Model versions"),
        ("/entities/nobody", "There is no entity"),
        ("/nowhere", "There is no such page"),
    ]:
        page.goto(f"/#{path}")
        expect(page.locator("main")).to_contain_text(text)
    down.add("/v1/queue")
    page.goto("/#/queue")
    expect(page.get_by_role("alert")).to_contain_text("The server does not answer")
    down.clear()
    expect(page.locator(".case").first).to_be_visible()


def test_an_analyst_of_one_entity_sees_no_other(page, context):
    scored(context, [*alerts("bank", "scan"), *alerts("college", "scan")])
    sign_in(page, context, "/", "analyst", "bank")
    for path, ready in [("/overview", "table"), ("/queue", ".case"), ("/federation", ".empty")]:
        page.goto(f"/#{path}")
        expect(page.locator(ready).first).to_be_visible()
        expect(page.locator("body")).not_to_contain_text("college")
    page.goto("/#/entities/bank")
    expect(page.get_by_role("switch", name="Closing")).to_be_disabled()


def test_federation_opens_on_the_run_that_matters_and_says_why_it_failed(page, context):
    with context.database.write() as connection:
        run = {"scope": "members", "rule": "robust", "seed": 0, "started": context.now()}
        runs.add(connection, kind="payload", status="failed", note="absent: north", **run)
        runs.add(connection, kind="flow", status="skipped", note="no flow labels", **run)
    sign_in(page, context, "/federation")
    expect(page.locator(".notice")).to_have_text("This run failed: absent: north")


def test_a_poll_keeps_a_tables_sideways_scroll_and_a_lone_point_shows(page, context):
    scored(context, alerts(count=1))
    page.set_viewport_size({"width": 500, "height": 900})
    sign_in(page, context, "/overview")
    expect(page.locator(".chart .lone").first).to_have_css("stroke-width", "7px")
    table = page.locator(".scroll:has(table)")
    table.evaluate("box => box.scrollLeft = 120")
    scored(context, alerts(count=776))
    expect(table).to_contain_text("777")
    assert table.evaluate("box => box.scrollLeft") == 120


def test_records_that_kafka_deleted_are_told_of(page, context):
    with context.database.write() as connection:
        gaps.add(connection, "bank", 1200, context.now())
    sign_in(page, context, "/queue")
    expect(page.locator(".notice")).to_contain_text("up to 1,200 records of bank")
