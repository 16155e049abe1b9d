import re
import subprocess

from harness.shell import wait_until

from kayobe_kerbside.agent import listener


def test_its_process_has_the_name_that_the_precheck_knows():
    port = listener.start("127.0.0.1", 20000, 21000, seconds=3)

    def programs():
        listing = subprocess.check_output(["ss", "-Hltnp", f"sport = {port}"], text=True)
        return re.findall(r'\("([^"]*)"', listing)

    wait_until(lambda: programs() == ["kerbside-listen"], "its name", 2)
