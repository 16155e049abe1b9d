"""The OpenStack client on a user's machine, which has no Kayobe and uses the public endpoints."""

import json
import os
import signal
import subprocess
from contextlib import contextmanager, suppress

from harness import desk, hosts, network, site, staff, viewer
from harness.paths import LAB
from harness.shell import wait_until

from tests.support import wheel

PATH = "/usr/sbin:/usr/bin"
# The client's own process starts the real viewer, which only the lab's hosts have.
_VIEWER = """\
#!/bin/sh
echo $$ >{pid_file}
mv "$1" {home}/laptop.vv
exec nsenter --target {host} --mount --ipc env DISPLAY=:7 G_MESSAGES_DEBUG=all \
    remote-viewer --spice-debug /root/laptop.vv >>{home}/viewer.log 2>&1
"""


class Laptop:
    def __init__(self, name="member", project=staff.PROJECT, password=staff.PASSWORD, **more):
        self.env = site.client_environment() | {
            "PATH": PATH,
            "OS_AUTH_URL": f"http://{network.PUBLIC_NAME}:5000",
            "OS_INTERFACE": "public",
            "OS_USERNAME": name,
            "OS_PASSWORD": password,
            "OS_PROJECT_NAME": project,
        }
        self.env = {name: value for name, value in (self.env | more).items() if value}

    def command(self, *arguments):
        return [*network.enter("client"), wheel.LAPTOP / "bin/openstack", "console", *arguments]

    def console(self, *arguments, **more):
        """The status, and all that was printed."""
        done = subprocess.run(
            self.command(*arguments), env=self.env | more, capture_output=True, text=True
        )
        assert "Traceback" not in done.stderr or "--debug" in arguments
        return done.returncode, done.stdout + done.stderr

    def sessions(self, *arguments):
        status, output = self.console("session", "list", "--format=json", *arguments)
        assert status == 0, output
        return json.loads(output)

    def file(self, server):
        assert self.console("open", "--save", LAB / "saved.vv", server.id) == (0, "")
        return (LAB / "saved.vv").read_text()

    @contextmanager
    def at_work(self, server):
        """``console open``, with a window that shows the guest."""
        program, home = LAB / "remote-viewer", hosts.disk("client") / "root"
        host = hosts.pid("client")
        program.write_text(_VIEWER.format(pid_file=LAB / "viewer.pid", home=home, host=host))
        program.chmod(0o755)
        (home / "viewer.log").write_text("")
        command = self.command("open", "--viewer", program, server.id)
        with (
            desk.screen(),
            subprocess.Popen(command, env=self.env, stderr=subprocess.PIPE, text=True) as process,
        ):
            try:
                has_shown(1)
                yield process
            finally:
                if process.poll() is None:
                    process.kill()
                    close_window()


def has_shown(times, seconds=40):
    wait_until(lambda: len(viewer.pictures()) == times, "the viewer's picture", seconds)


def close_window():
    with suppress(ProcessLookupError):
        os.kill(int((LAB / "viewer.pid").read_text()), signal.SIGINT)


def last_words(process):
    """Of a ``console open`` that ends by itself, and without a fault."""
    said = process.communicate(timeout=30)[1]
    assert process.returncode == 0, said
    return said
