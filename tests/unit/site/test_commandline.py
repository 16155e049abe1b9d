import shlex
import subprocess
import sys

import pytest
from kayobe.cmd.kayobe import KayobeApp

from kayobe_kerbside.site import commandline

YES = "--yes-i-really-really-mean-it"


def parse(line):
    return commandline.parse(shlex.split(line))


@pytest.fixture(scope="module")
def kayobe():
    """Parses a line with Kayobe's own parsers, in the steps that its main program takes."""
    app = KayobeApp()

    def parse(line):
        _, rest = app.parser.parse_known_args(shlex.split(line))
        command, name, arguments = app.command_manager.find_command(rest)
        return name, command(app, None).get_parser(name).parse_args(arguments)

    return parse


@pytest.mark.parametrize("verb", ["stop", "destroy"])
@pytest.mark.parametrize(
    "line",
    [
        "overcloud service {verb}",
        f"overcloud service {{verb}} {YES}",
        "overcloud service {verb} --yes",
        "-vv overcloud service {verb} -l controller0 --y",
        "overcloud -v service --debug {verb}",
        "--log-file playbook overcloud service {verb}",
        "overcloud service --log-file k.log {verb} -t kerbside",
        f"overcloud service {{verb}} -e 'note=playbook run {YES}'",
    ],
)
def test_nothing_is_stopped_unless_kayobe_would_go_on(kayobe, line, verb):
    line = line.format(verb=verb)
    name, arguments = kayobe(line)
    assert name == f"overcloud service {verb}"
    assert parse(line).selects(["kerbside"]) == arguments.yes_i_really_really_mean_it
    assert parse(line).is_hook


@pytest.mark.parametrize(
    ("line", "is_hook"),
    [
        ("overcloud service deploy -e 'why=after service stop today'", True),
        ("playbook run kerbside-stop.yml --limit overcloud", False),
    ],
)
def test_other_commands_need_no_confirmation(line, is_hook):
    command = parse(line)
    assert (command.is_hook, command.selects(["kerbside"])) == (is_hook, True)


@pytest.mark.parametrize(
    ("options", "selected"),
    [
        ("--kolla-tags glance", False),
        ("--kolla-tags=glance,cinder", False),
        ("--kolla-ta glance", False),
        ("-kt glance", False),
        ("--kolla-skip-tags kerbside", False),
        ("-kt 'glance, nova'", True),
        ("-kt all", True),
        ("-kt none --tags kerbside", True),
        ("--kolla-skip-tags glance -ke a=b -ki inventory --kolla-venv venv", True),
        ("--tags glance", True),  # Ansible applies that one itself.
    ],
)
def test_kollas_own_tags_choose_hooks_too(options, selected):
    assert parse(f"overcloud service deploy {options}").selects(["kerbside", "nova"]) == selected


@pytest.mark.parametrize("option", ["-kl ", "--kolla-limit ", "--kolla-limit=", "--kolla-l "])
def test_kollas_own_limit_is_found(option):
    assert parse(f"overcloud service deploy {option}'a:!b' --limit c").kolla_limit == "a:!b"


@pytest.mark.parametrize("python_options", [[], ["-s"]])
def test_kayobe_is_found_among_the_ancestors(tmp_path, python_options):
    hook = f"from {commandline.__name__} import current; print(current().unconfirmed)"
    through_a_shell = f"{shlex.join([sys.executable, '-c', hook])}; true"
    script = tmp_path / "kayobe"
    script.write_text(f"import os; os.system({through_a_shell!r})")
    command = [sys.executable, *python_options, script, "overcloud", "service", "stop"]
    assert subprocess.check_output(command, text=True) == "True\n"


def test_without_kayobe_everything_is_selected():
    assert commandline.current() == commandline.Command()
