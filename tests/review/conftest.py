import shutil

import pytest

DESKTOP = (1440, 900)
OFFLINE = [
    *("--disable-gpu", "--disable-quic", "--no-first-run"),
    *("--disable-background-networking", "--disable-component-update", "--disable-sync"),
]


@pytest.fixture(scope="module")
def chromium():
    """For one module only: Playwright keeps an event loop running, which other tests must not inherit."""
    program = shutil.which("chromium")
    if not program:
        pytest.skip("chromium is not on the PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=program, args=OFFLINE) as browser:
        yield browser


@pytest.fixture
def browse(chromium, tmp_path):
    """Opens a folder's page. The test fails on any error in it, and on a request for anything but the test's files."""
    faults = []

    def check(request):
        if not request.url.startswith((tmp_path.as_uri(), "data:")):
            faults.append(request.url)

    with chromium.new_context() as context:
        context.set_default_timeout(20_000)
        context.on("console", lambda message: faults.append(message.text))
        context.on("weberror", lambda error: faults.append(error.error))
        context.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        context.on("request", check)

        def open_page(folder, size=DESKTOP):
            page = context.new_page()
            page.set_viewport_size({"width": size[0], "height": size[1]})
            page.goto((folder / "review.html").as_uri())
            return page

        open_page.faults = faults
        yield open_page
    assert faults == []
