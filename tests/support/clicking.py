"""What the action "Open desktop" must do, in any Horizon and on either kind of lab."""

from harness import horizon, staff, user, viewer

from kayobe_kerbside.common import vv

NAME = 'Zoë\'s <b>"desk" ../100%s'
FILE = "Zoë's _b__desk_ .._100_s.vv"


def told(page, server):
    """What one who has been here before reads, after following the button's link."""
    page.goto(f"{horizon.URL}/kerbside/desktop/{server.id}/?file")
    assert page.url == horizon.INSTANCES
    return page.inner_text(".messages")


def opens_the_guest(lab):
    member = lab.enter_context(staff.member(NAME))
    page = horizon.log_in(lab.enter_context(horizon.browser()), member.name, staff.PASSWORD)
    urls = []
    page.on("request", lambda request: urls.append(request.url))

    name, text = horizon.click(page)
    assert (name, vv.options(text)["title"]) == (FILE, NAME)
    assert all(system in page.inner_text("dl") for system in ("Linux", "Windows", "macOS"))
    assert user.picture_of(text)

    own_page = f"{horizon.INSTANCES}{member.server.id}/"
    page.goto(own_page)
    with viewer.viewing(horizon.click(page)[1]):
        assert page.url == own_page
    assert not [url for url in urls if "token" in url or "nova-console" in url]
