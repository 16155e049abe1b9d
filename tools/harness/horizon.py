"""The real Horizon for the quick lab, and a real browser to click in it."""

import inspect
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlencode

from playwright.sync_api import Browser, Page, sync_playwright

from harness import network
from harness.paths import CACHE
from harness.shell import once, run

HOME = CACHE / "horizon"
# The oldest needs two libraries as they were in its day.
RELEASES = {
    "newest": ("horizon==27.*",),
    "oldest": ("horizon==25.3.*", "XStatic-Font-Awesome==4.7.0.0", "oslo.policy==4.5.1"),
}
URL = f"http://{network.PUBLIC_NAME}"
INSTANCES = f"{URL}/project/instances/"

# What Kolla's image has, but for the sessions: the lab has no memcached.
_LOCAL_SETTINGS = """\
import sys
COMPRESS_OFFLINE = True
DEBUG = False
SECRET_KEY = "replaced by Kolla's"
AVAILABLE_THEMES = [("default", "Default", "themes/default")]
STATIC_ROOT = f"{sys.prefix}/static"
CACHES = {
    "default": {
        "BACKEND": "django.core.cache.backends.filebased.FileBasedCache",
        "LOCATION": f"{sys.prefix}/sessions",
    }
}
"""


def install(release: str = "newest") -> None:
    venv, packages = HOME / release, (*RELEASES[release], "gunicorn", "setuptools<80", "whitenoise")

    def make() -> None:
        run("uv", "venv", "--relocatable", "--python", "/usr/bin/python3", venv)
        run("uv", "pip", "install", "--python", venv, *packages)
        [local] = venv.glob("lib/*/site-packages/openstack_dashboard/local")
        (local / "local_settings.py").write_text(_LOCAL_SETTINGS)
        shutil.rmtree(local / "local_settings.d")
        (local / "local_settings.d").symlink_to("/etc/openstack-dashboard/local_settings.d")
        for command in (["collectstatic", "--noinput"], ["compress", "--force"]):
            run(venv / "bin/django-admin", *command, "--settings=openstack_dashboard.settings")

    recipe = packages, _LOCAL_SETTINGS, inspect.getsource(install)
    once(venv, recipe, f"Install {packages[0]}", make)


@contextmanager
def browser() -> Iterator[Browser]:
    """Debian's Chromium, on this thread's network."""
    flags = [
        "--disable-background-networking",
        "--disable-component-update",
        "--no-proxy-server",
        f"--host-resolver-rules=MAP {network.PUBLIC_NAME} {network.public('vip')}",
    ]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)


def log_in(browser: Browser, user: str, password: str, then: str = INSTANCES) -> Page:
    page = browser.new_context(viewport={"width": 1400, "height": 560}).new_page()
    page.set_default_timeout(60_000)
    page.goto(f"{URL}/auth/login/?{urlencode({'next': then.removeprefix(URL)})}")
    page.fill("#id_username", user)
    page.fill("#id_password", password)
    page.click("#loginBtn")
    page.wait_for_url(then)
    return page


def click(page: Page) -> tuple[str, str]:
    """The name and the text of the file that the page's one button gives."""
    # The oldest lays a complaint about the lab's bare Neutron over an instance's buttons.
    for close in page.locator(".messages .alert", has_text="Neutron").locator(".close").all():
        close.click()
    with page.expect_download() as download:
        page.get_by_role("link", name="Open desktop").click()
    return download.value.suggested_filename, Path(download.value.path()).read_text()
