"""Chromium, and an in-process service on a real port for it to visit."""

import shutil
import socket
import threading
from contextlib import contextmanager

import uvicorn
from playwright.sync_api import expect, sync_playwright

from service.http.app import create_app
from tests.support.processes import eventually

CHROMIUM = shutil.which("chromium")
MARKUP = """<img src=x onerror="window.injected=1">/<b>A&amp;B</b> 5% ?#+'é"""
PATIENCE_MS = 60_000
expect.set_options(timeout=PATIENCE_MS)


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@contextmanager
def watched_page(browser):
    """Fails on a script error, a breach of the content policy or a request to another host.

    The reader is far from the roads, so that a time shown in the browser's own zone is caught.
    """
    faults = []

    def on_console(message):
        if message.type == "error" and "Failed to load resource" not in message.text:
            faults.append(message.text)

    def on_request(request):
        if not request.url.startswith(("http://127.0.0.1:", "blob:", "file:")):
            faults.append(request.url)

    with browser.new_context(timezone_id="Asia/Tokyo") as context:
        page = context.new_page()
        page.set_default_timeout(PATIENCE_MS)
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.on("console", on_console)
        page.on("request", on_request)
        yield page
    assert faults == []


@contextmanager
def listening(service, port=0):
    """Yields the URL."""
    server = uvicorn.Server(uvicorn.Config(create_app(service), log_level="error", lifespan="off"))
    with socket.create_server(("127.0.0.1", port)) as listener:
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            eventually(lambda: server.started)
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            server.should_exit = True
            thread.join()


def tile(page, label):
    return page.locator(".tile", has=page.get_by_text(label, exact=True)).locator("strong")


def traces(page):
    """What the counts chart was given, by the name of each line: {label of an interval: value}."""
    page.wait_for_selector(".chart.tall .xtick")
    found = page.evaluate("document.querySelector('.chart.tall').data")
    return {
        trace["name"]: {x: y for x, y in zip(trace["x"], trace["y"], strict=True) if y is not None}
        for trace in found
    }


def assert_markup_is_inert(page):
    assert page.locator("main img").count() == 0
    assert page.locator("main b", has_text="A&B").count() == 0


def assert_fits(page):
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
