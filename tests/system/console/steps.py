"""What a person does in every test."""

from urllib.parse import urlsplit

from playwright.sync_api import expect

from service.access import tokens


def sign_in(page, context, path, role="admin", entity=None, name="Ana"):
    token, secret = tokens.create(context, role, "test", entity and [entity], name=name)
    page.goto(f"/#{path}")
    page.get_by_label("Access token").fill(secret)
    button(page, "Sign in").click()
    expect(page.get_by_role("navigation")).to_be_visible()
    return token


def outages(page):
    """Returns a set: the paths in it do not answer. Call it before the page loads, since a request
    can slip past a route that has only just been set."""
    down = set()

    def answer(route):
        return route.abort() if urlsplit(route.request.url).path in down else route.continue_()

    page.route("**/v1/**", answer)
    return down


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def link(page, name):
    return page.get_by_role("link", name=name, exact=True)


def shown(page, case):
    """Wait until the pane beside the list shows this case."""
    expect(page.locator(f".pane header a[href*='{case}']")).to_be_visible()


def glance(page):
    """The console takes no key for what appeared by itself less than half a second ago."""
    page.wait_for_timeout(600)


def undo_later(page):
    """Press `u` after the decision's toast has gone, as it does by itself in ten seconds."""
    page.evaluate("document.querySelector('.toast')?.remove()")
    page.keyboard.press("u")
    button(page.get_by_role("dialog"), "Undo").click()
