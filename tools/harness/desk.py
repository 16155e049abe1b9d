"""Someone at the host ``client``: a screen, a keyboard and a mouse, and ``remote-viewer``."""

import re
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager

from harness import debian_guest, hosts, staff
from harness.shell import wait_until

SOUND = "/root/sound.raw"
_SPEAKER = f"appsrc is-live=1 name=appsrc ! filesink sync=0 buffer-mode=2 location={SOUND}"
_SCREEN = "--setenv=DISPLAY=:7", "--slice=desk", "--collect"


class Desk:
    def __init__(self, member: staff.Member, window: str) -> None:
        self.member, self.window = member, window

    def x(self, *command: object) -> str:
        """xdotool, on the client's screen."""
        return here("xdotool", *command)

    def type(self, line: str) -> None:
        self.x("windowactivate", "--sync", self.window, "type", "--delay=60", line)
        self.x("key", "Return")

    def ask(self, command: str) -> str:
        """Types it into the guest's terminal, and gives what it printed."""
        mark = secrets.token_hex(2)
        self.type(f'echo "{mark}[$({command})]" >/dev/ttyS0')

        def answers() -> list[str]:
            return re.findall(rf"{mark}\[(.*?)\]\s", debian_guest.serial(self.member), re.DOTALL)

        wait_until(answers, f"the guest to answer {command}", 60)
        return answers()[0]

    def copy(self, text: str) -> None:
        """Puts it on the client's own clipboard."""
        start("sh", "-c", 'printf %s "$0" | xclip -quiet -selection clipboard', text)
        time.sleep(2)

    def paste(self) -> str:
        return here("sh", "-c", "timeout 10 xclip -out -selection clipboard || test $? != 124")

    def drop(self, name: str, data: bytes) -> None:
        """Drags a new file of the client's onto the viewer."""
        (hosts.disk("client") / "root" / name).write_bytes(data)
        start("python3", "/opt/guest/drag.py", f"/root/{name}")
        self.x(
            "mousemove", "--window", files := window("^files$"), 20, 20, "sleep", 1, "mousedown", 1
        )
        for step in range(1, 6):
            self.x("mousemove", "--window", self.window, 40 * step, 40 * step, "sleep", 0.3)
        self.x("mouseup", 1, "sleep", 1, "windowminimize", files)

    def picture(self) -> bytes:
        here("sh", "-c", "xwd -root -silent | xwdtopnm | pnmdepth 255 | pnmtopng >/root/desk.png")
        return (hosts.disk("client") / "root/desk.png").read_bytes()


def here(*command: object) -> str:
    return hosts.on("client", "env", "DISPLAY=:7", "LANG=C.UTF-8", *command)


def start(*command: str) -> None:
    """It ends when the desk is left."""
    hosts.on("client", "systemd-run", *_SCREEN, "--setenv=LANG=C.UTF-8", *command)


def window(title: str) -> str:
    search = "env", "DISPLAY=:7", "xdotool", "search", "--onlyvisible", "--name", title
    wait_until(lambda: hosts.works("client", *search), f"a window named {title}", 60)
    return hosts.on("client", *search).split()[0]


@contextmanager
def screen() -> Iterator[None]:
    try:
        start("Xvfb", ":7", "-screen", "0", "1440x900x24", "-noreset")
        wait_until(lambda: hosts.works("client", "test", "-e", "/tmp/.X11-unix/X7"), "a screen")
        start("openbox")
        yield
    finally:
        hosts.on("client", "systemctl", "stop", "desk.slice")


@contextmanager
def sitting(member: staff.Member, console_file: str) -> Iterator[Desk]:
    (hosts.disk("client") / "root/desk.vv").write_text(console_file)
    with screen():
        start(f"--setenv=SPICE_GST_AUDIOSINK={_SPEAKER}", "remote-viewer", "/root/desk.vv")
        yield Desk(member, window(member.server.name))
