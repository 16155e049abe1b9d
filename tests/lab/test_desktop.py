"""A Debian desktop in ``remote-viewer``, through the front door, as the manual describes it."""

import hashlib
import re
import time

import pytest
from harness import debian_guest, desk, hosts, user
from harness.shell import wait_until

from kayobe_kerbside.common import vv
from tests.support.lab import installs

pytestmark = [pytest.mark.slow, installs(debian_guest.build)]


@pytest.fixture(scope="module")
def there(deployed):
    with debian_guest.booted("a real desktop") as member:
        file = user.download(user.console_url(member.cloud, member.server.id))
        with desk.sitting(member, vv.changed(file, {"title": member.server.name})) as at_the_desk:
            yield at_the_desk


def guests_pointer(there):
    return tuple(map(int, re.findall(r"[xy]:(\d+)", there.ask("xdotool getmouselocation"))))


def is_grabbed(there):
    """A viewer that has it keeps putting it back in the middle of the screen."""
    there.x("windowactivate", "--sync", there.window)
    there.x("mousemove", "--window", there.window, 200, 200, "sleep", 0.5, "click", 1, "sleep", 1)
    for x in (10, 20, 30):
        there.x("mousemove", x, 10, "sleep", 0.5)
    return not there.x("getmouselocation").startswith("x:30 y:10")


def test_the_domain_has_what_each_of_the_manuals_properties_asks_for(lab, there):
    server = lab.admin.compute.get_server(there.member.server.id)
    domain = lab.on(server.compute_host, f"virsh dumpxml {server.id}")
    assert re.search("<model type='virtio'[^>]* primary", domain)
    assert "<sound model='ich9'>" in domain
    assert re.search("<controller type='usb'[^>]* model='qemu-xhci'", domain)
    assert domain.count("<redirdev bus='usb' type='spicevmc'>") == 2
    assert "tablet" not in domain


def test_what_is_typed_arrives(there):
    assert there.ask("echo 'Hello, World_1 ~|<>?'") == "Hello, World_1 ~|<>?"


def test_the_pointer_follows_the_users_and_is_not_grabbed(there):
    places = []
    for place in (200, 200), (320, 260):
        there.x("mousemove", "--window", there.window, *place)
        places.append(guests_pointer(there))
    assert [after - before for before, after in zip(*places, strict=True)] == [120, 60]
    assert not is_grabbed(there)


def test_the_screen_follows_the_window(there):
    def width():
        return int(re.search(r"current (\d+)", there.ask("xrandr | head -1"))[1])

    for wanted in (1200, 1000):
        there.x("windowsize", "--sync", there.window, wanted, 760)
        wait_until(lambda wanted=wanted: abs(width() - wanted) < 16, "the new size", 60)


def test_the_clipboard_works_both_ways(there):
    there.copy("from the desk, é")
    assert there.ask("xclip -out -selection clipboard") == "from the desk, é"
    there.ask("printf 'from the guest' | xclip -selection clipboard >/dev/null")
    time.sleep(2)
    assert there.paste() == "from the guest"


def test_a_dropped_file_arrives_whole(there):
    data = hashlib.shake_128().digest(3_000_000)
    there.drop("plan.pdf", data)
    wanted = hashlib.sha256(data).hexdigest()
    wait_until(lambda: wanted in there.ask("sha256sum ~/Downloads/*"), "the file", 60)


def test_sound_reaches_the_viewer(there):
    def heard():
        sound = hosts.disk("client") / desk.SOUND.lstrip("/")
        return len(set(sound.read_bytes())) if sound.exists() else 0

    assert heard() < 10
    there.ask("aplay --quiet /usr/share/sounds/alsa/Front_Center.wav")
    wait_until(lambda: heard() > 100, "sound", 20)


def test_without_the_agent_the_pointer_is_grabbed(there):
    there.ask("pkill vdagent; sleep 2")
    assert is_grabbed(there)
