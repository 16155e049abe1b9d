"""Each rule of a profile, with the Debian desktop: in ``remote-viewer``, and against a rogue."""

import time
from contextlib import suppress

import pytest
from harness import agent_client, debian_guest, desk, desktop, user, webpage
from harness.agent_client import SELECTION, TEXT
from harness.shell import wait_until

from kayobe_kerbside.common.sockets import Fault
from kayobe_kerbside.runtime.proxy import agent_filter as agent
from tests.support import browsing, profiles
from tests.support.lab import installs
from tests.support.sessions import shown

pytestmark = [pytest.mark.slow, installs(debian_guest.build)]

DEVICES = {"usbredir", "record"}
SPLITS = [(2048,), (20, 1), (21, 3, 2)]
FILE = """(name) => {
    const dropped = new DataTransfer();
    dropped.items.add(new File(["a plan".repeat(50_000)], name));
    return dropped;
}"""
NO_DEVICES = {"usb": False, "microphone": False, "smartcard": False}


@pytest.fixture(scope="module")
def analyst(deployed):
    with debian_guest.booted("analysis") as member:
        yield member


def file_of(member):
    return user.console_file(member.cloud, member.server.id, member.server.name)


def copies_in(there, text):
    there.copy(text)
    return there.ask("timeout 9 xclip -out -selection clipboard; echo $?") == f"{text}0"


def copies_out(there, text):
    there.ask(f"printf {text} | xclip -selection clipboard >/dev/null")
    time.sleep(2)
    return there.paste() == text


def drops(there, name):
    there.drop(name, b"a plan")
    time.sleep(3)
    return name in there.ask("ls ~/Downloads")


def channels(lab, member):
    return set(profiles.open_session(lab, member.server)["figures"]["channels"])


def test_each_rule_blocks_and_its_opposite_works_in_one_window(lab, analyst):
    profiles.deploy(lab, clipboard_in=False)
    with desk.sitting(analyst, file_of(analyst)) as there:
        id = profiles.open_session(lab, analyst.server)["session"]["id"]
        for turn in "12":  # A grab that is dropped must not spoil the next in the other direction.
            assert (copies_in(there, f"in{turn}"), copies_out(there, f"out{turn}")) == (False, True)
        assert drops(there, "first.txt")
        assert channels(lab, analyst) >= DEVICES

        profiles.deploy(lab, clipboard_out=False, files=False, **NO_DEVICES)
        wait_until(lambda: shown(lab, id)["moves"], "the new profile", 30)
        wait_until(lambda: not channels(lab, analyst) & DEVICES, "its devices to go", 30)
        for turn in "34":
            assert (copies_in(there, f"in{turn}"), copies_out(there, f"out{turn}")) == (True, False)

        here = lab.admin.compute.get_server(analyst.server.id).compute_host
        assert (
            lab.migrate(analyst.server, {"compute0": "compute1"}.get(here, "compute0"))
            == "completed"
        )
        wait_until(lambda: len(shown(lab, id)["moves"]) == 2, "the viewer to follow", 30)
        time.sleep(3)
        assert (copies_in(there, "in5"), copies_out(there, "out5")) == (True, False)

        there.drop("second.txt", b"a plan")
        wait_until(lambda: "files" in profiles.counts(lab, id, "blocked"), "the count", 20)
        there.x("windowactivate", "--sync", desk.window("Transfer error"), "key", "Escape")
        assert "second.txt" not in there.ask("ls ~/Downloads")
    both = {"clipboard_in", "clipboard_out", "files"}
    assert profiles.counts(lab, id, "blocked") == both
    assert profiles.counts(lab, id, "allowed") == both | {"usb", "microphone"}


def test_the_browser_has_the_agent_and_a_dropped_file_arrives_only_where_it_may(lab, analyst):
    def drop(name):
        screen = webpage.frame(page)
        canvas = screen.locator("canvas")
        wait_until(lambda: canvas.evaluate("each => each.width") == 904, "the guest to follow", 60)
        canvas.dispatch_event("drop", {"dataTransfer": screen.evaluate_handle(FILE, name)})
        wait_until(lambda: name in screen.inner_text("#note"), "the outcome", 60)
        return screen.inner_text("#note")

    page = browsing.logged_in(lab)
    page.set_viewport_size({"width": 904, "height": 700})
    profiles.deploy(lab, clipboard_out=False, files=False)
    page.goto(webpage.link(analyst.server.id))
    assert "isn't allowed" in drop("kept-out.txt")
    id = profiles.open_session(lab, analyst.server)["session"]["id"]
    wait_until(lambda: "files" in profiles.counts(lab, id, "blocked"), "the count", 20)

    page.goto("about:blank")
    profiles.deploy(lab, clipboard_out=False)
    page.goto(webpage.link(analyst.server.id))
    assert drop("Zoë.txt") == "Zoë.txt has arrived."
    page.close()
    with desk.sitting(analyst, file_of(analyst)) as there:
        assert "kept-out" not in there.ask("ls ~/Downloads")
        assert there.ask("cat ~/Downloads/Zo$(printf '\\303\\253').txt | wc -c") == "300000"


def test_a_viewer_that_ignores_the_rules_gets_nothing_through(lab, analyst):
    def try_everything(name):
        """Gives what came out, what the guest said to each file, and which channels opened."""
        file, answers, opened = file_of(analyst), set(), set()
        with agent_client.from_file(file) as rogue:
            taken = {rogue.have_guest_copy(5)} | {rogue.paste_out(sizes) for sizes in SPLITS}
            for number, sizes in enumerate(SPLITS, 1):
                id, about = (
                    bytes([number, 0, 0, 0]),
                    f"[vdagent-file-xfer]\nname={name}{number}\nsize=2\n",
                )
                rogue.send(agent.FILE_START, id + about.encode() + b"\0", sizes)
                answers.add(rogue.receive(agent.FILE_STATUS)[4])
                rogue.send(agent.FILE_DATA, id + (2).to_bytes(8, "little") + b"hi", sizes)
                rogue.receive(agent.FILE_STATUS, 2)
            rogue.send(agent.GRAB, SELECTION + TEXT, SPLITS[1])
            for kind in (desktop.USB, desktop.RECORD):
                with suppress(Fault):
                    rogue.log_in(kind).close()
                    opened.add(kind)
        return taken, answers, opened

    profiles.deploy(lab, clipboard_in=False, clipboard_out=False, files=False, **NO_DEVICES)
    with desk.sitting(analyst, file_of(analyst)) as there:
        there.ask("printf secret >/tmp/copied")
        there.type(agent_client.COPY_AT_ENTER)
    assert try_everything("blocked") == ({False, b""}, {7}, set())
    with agent_client.from_file(file_of(analyst)) as rogue, pytest.raises((Fault, OSError)):
        rogue.paste_out(sizes=[4])  # A header in pieces ends the session.

    profiles.deploy(lab)
    assert try_everything("allowed") == ({True, b"secret"}, {0}, {desktop.USB, desktop.RECORD})
    with desk.sitting(analyst, file_of(analyst)) as there:
        there.x("windowactivate", "--sync", there.window, "sleep", 2, "key", "ctrl+c")
        arrived = there.ask("ls ~/Downloads")
    assert ("blocked" in arrived, "allowed3" in arrived) == (False, True)
