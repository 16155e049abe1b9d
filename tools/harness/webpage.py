"""A desktop in a browser, as its user sees it."""

from playwright.sync_api import Frame, Page

from harness import horizon

# How many pixels have the grey of VGA's text.
INK = """() => {
    const canvas = document.querySelector("canvas");
    const bytes = canvas?.getContext("2d").getImageData(0, 0, canvas.width, canvas.height).data;
    return bytes?.reduce((sum, byte) => sum + (byte === 168), 0) / 3 || 0;
}"""


def link(server: str) -> str:
    return f"{horizon.URL}/kerbside/desktop/{server}/browser/"


def frame(page: Page) -> Frame:
    """Finds Kerbside's page, however deep Horizon frames it."""
    for _ in range(3000):
        for each in page.frames:
            if each.url.partition("?")[0].endswith("/browser/") and "/desktop/" not in each.url:
                return each
        page.wait_for_timeout(10)
    raise TimeoutError("No frame has Kerbside's page")


def ink(screen: Frame) -> int:
    return int(screen.evaluate(INK))


def await_ink(screen: Frame, more_than: int = 999, seconds: float = 30) -> Frame:
    # Playwright's own wait would need eval, which the page's policy forbids.
    waiting = f"""async () => {{
        for (const end = Date.now() + {seconds * 1000}; ({INK})() <= {more_than}; ) {{
            if (Date.now() > end) throw new Error("No picture: " + document.body?.innerText);
            await new Promise((resolve) => setTimeout(resolve, 10));
        }}
    }}"""
    screen.wait_for_load_state("domcontentloaded")
    screen.evaluate(waiting)
    return screen


def picture(page: Page) -> Frame:
    return await_ink(frame(page))


def open_from_the_menu(page: Page) -> Page:
    """Clicks in the list of instances, and gives the new tab."""
    page.locator("td.actions_column a.dropdown-toggle").click()
    with page.context.expect_page() as opened:
        page.get_by_role("link", name="Open in browser").click()
    return opened.value
