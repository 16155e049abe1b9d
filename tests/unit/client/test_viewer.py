import os
import stat
from argparse import Namespace
from types import SimpleNamespace

import pytest
from osc_lib.exceptions import CommandError

from kayobe_kerbside.client import command, console, viewer
from kayobe_kerbside.common.handout import NoConsole


def program(path, script=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)
    return str(path)


@pytest.fixture
def bare(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    monkeypatch.setenv("ProgramFiles", str(tmp_path))
    monkeypatch.setattr(viewer, "ON_MACOS", [str(tmp_path / "app")])
    return tmp_path


@pytest.mark.parametrize(
    "place", ["bin/remote-viewer", "VirtViewer v11.0-256/bin/remote-viewer", "app/RemoteViewer"]
)
def test_the_usual_viewer_is_found_where_each_system_has_it(bare, place):
    assert [program(bare / place)] == viewer.find(None)


def test_with_no_viewer_each_system_is_told_where_to_get_one(bare):
    with pytest.raises(NoConsole, match=r"(?s)Linux.*Windows.*macOS"):
        viewer.find(None)
    with pytest.raises(NoConsole, match="'spicy' is not a program"):
        viewer.find("spicy")


def test_a_viewer_that_was_built_without_spice_gives_way_to_flathubs(bare):
    el9 = bare / "bin/remote-viewer"
    program(el9)
    el9.write_bytes(b"\x7fELF libgtk-3.so.0 libgtk-vnc-2.0.so.0")
    with pytest.raises(NoConsole, match=r"built without SPICE.*flatpak install"):
        viewer.find(None)

    program(bare / "bin/flatpak", f'[ "$1" = info ] || {{ echo "$*"; /bin/cat; }} >{bare}/seen')
    viewer.show(viewer.find(None), "a.vv", "text")
    assert (bare / "seen").read_text().endswith(" org.virt_manager.virt-viewer -\ntext")

    el9.write_bytes(el9.read_bytes() + b" libspice-client-glib-2.0.so.8")
    assert viewer.find(None) == [str(el9)]


def test_a_chosen_viewer_may_have_arguments_or_a_space_in_its_path(bare):
    spaced = program(bare / "My Viewer/view")
    assert viewer.find(spaced) == [spaced]
    assert viewer.find(f'"{spaced}" -f --title="a b" c:\\d') == [
        spaced,
        "-f",
        "--title=a b",
        "c:\\d",
    ]


def test_the_viewer_gets_one_private_file_that_is_gone_afterwards(tmp_path):
    script = f'stat -c "%a %n" "$@" >{tmp_path}/seen; exit 3'
    with pytest.raises(NoConsole, match="status 3"):
        viewer.show([program(tmp_path / "viewer", script)], "$(id); a.vv", "text")
    mode, path = (tmp_path / "seen").read_text().strip().split(" ", 1)
    assert (mode, path.rpartition("/")[2], os.access(path, os.F_OK)) == (
        "600",
        "$(id); a.vv",
        False,
    )


def test_a_launcher_that_returns_at_once_keeps_its_file(tmp_path):
    script = f'(sleep 0.3; mv "$1" {tmp_path}/opened) &'
    viewer.show([program(tmp_path / "launcher", script)], "a.vv", "text")
    assert (tmp_path / "opened").read_text() == "text"


def save(monkeypatch, path):
    monkeypatch.setattr(console, "fetch", lambda *_: console.Fetched("desk", "text", ""))
    app = SimpleNamespace(client_manager=SimpleNamespace(sdk_connection=None))
    command.OpenConsole(app, None).take_action(Namespace(server="desk", save=path, take_over=False))


def test_a_saved_file_is_private_although_one_was_there(monkeypatch, tmp_path):
    (path := tmp_path / "desk.vv").write_text("an older and longer one")
    path.chmod(0o644)
    save(monkeypatch, path)
    assert (path.read_text(), stat.S_IMODE(path.stat().st_mode)) == ("text", 0o600)
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("name", ["", "missing/desk.vv"])
def test_a_file_that_cannot_be_written_is_named(monkeypatch, tmp_path, name):
    with pytest.raises(CommandError, match="can't be written"):
        save(monkeypatch, tmp_path / name)


def test_a_viewer_that_could_not_get_through_is_not_started(servers):
    text = f"[virt-viewer]\ntype=spice\nhost=127.0.0.1\nport={servers.refusing()}\n"
    with pytest.raises(NoConsole, match=r"(?s)can't reach.*door.plaintext: .* refuses"):
        console.reachable(console.Fetched("desk", text, ""))
