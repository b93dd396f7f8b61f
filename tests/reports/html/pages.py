"""Opens a report in Chromium, as a file or served."""

import json
import signal
from contextlib import closing, contextmanager

from playwright.sync_api import expect

PATIENCE = 90_000  # milliseconds: the machine may be busy
expect.set_options(timeout=PATIENCE)


@contextmanager
def opened(browser, url, **options):
    """Fails on any console message, and on any request but for the page and its updates."""
    with closing(browser.new_context(**options)) as context:
        context.set_default_timeout(PATIENCE)
        page, problems, requests = context.new_page(), [], []
        page.on("console", lambda message: problems.append(message.text))
        page.on("pageerror", lambda error: problems.append(str(error)))
        page.on("request", lambda request: requests.append(request.url.partition("?")[0]))
        page.goto(url)
        page.wait_for_selector("html[data-ready]", state="attached")
        yield page
        assert problems == []
        address = url.partition("#")[0]
        assert set(requests) <= {address, f"{address}update"}


@contextmanager
def serving(toy):
    with toy.start("report", "--serve", "--json") as process:
        try:
            yield json.loads("".join(process.stdout.readline() for _ in range(3)))["url"]
        finally:
            process.send_signal(signal.SIGINT)
        assert (process.wait(60), process.stdout.read()) == (0, "")
