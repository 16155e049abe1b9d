import itertools
import json
import os
import shutil
import subprocess
import sys
from importlib import metadata
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from kayobe.utils import EnvironmentFinder

from kayobe_kerbside.attach import mixin, pin
from kayobe_kerbside.attach.graph import Graph, order_files
from kayobe_kerbside.cli import main
from tests.support.render import write

LISTING = "environments/prod/.kayobe-environment"


def snapshot(root):
    return {
        str(path.relative_to(root)): path.is_file() and path.read_bytes()
        for path in root.rglob("*")
    }


def order(config, environment):
    return EnvironmentFinder(str(config), environment).ordered()


@pytest.fixture(autouse=True)
def release(tmp_path, monkeypatch):
    """A release of two files, which a test can upgrade."""
    folder = tmp_path / "release"
    write(folder, {"ansible/play.yml": "---\nold\n", "kolla/globals.yml": "---\n"})
    monkeypatch.setattr(mixin, "shipped", lambda: folder)
    return folder


@pytest.fixture
def root(tmp_path, monkeypatch):
    root = tmp_path / "site"
    write(root, {"kayobe-env": "", "etc/kayobe/inventory/hosts": "", "etc/kolla/globals.yml": ""})
    monkeypatch.setenv("KAYOBE_CONFIG_PATH", str(root / "etc/kayobe"))
    monkeypatch.setenv("KOLLA_CONFIG_PATH", str(root / "etc/kolla"))
    monkeypatch.delenv("KAYOBE_ENVIRONMENT", raising=False)
    return root


@pytest.fixture
def config(root):
    return root / "etc/kayobe"


@pytest.fixture
def copy(config):
    return config / "environments/kerbside"


@pytest.fixture
def prod(config, monkeypatch):
    write(config, {LISTING: "dependencies: [ceph]\n", "environments/ceph/ceph.yml": ""})
    monkeypatch.setenv("KAYOBE_ENVIRONMENT", "prod")
    return config / "environments/prod"


@pytest.fixture
def run(capsys):
    def run(*argv):
        status = main(argv)
        out, err = capsys.readouterr()
        assert status == 0, err
        return out + err

    return run


@pytest.fixture
def refusal(root, capsys):
    def refusal(*argv):
        before = snapshot(root)
        assert main(argv) == 2
        assert snapshot(root) == before
        return capsys.readouterr().err

    return refusal


def test_attach_says_what_it_did_and_detach_undoes_it(root, config, prod, copy, run):
    (config / LISTING).chmod(0o640)
    before = snapshot(root)
    said = run("attach")
    assert f"Commit these:\n  {copy}\n  {config / LISTING}\n" in said
    assert "Pin this line in the site's requirements.txt:\n  kayobe-kerbside==" in said
    assert order(config, "prod") == ["ceph", "kerbside", "prod"]
    assert (config / LISTING).stat().st_mode & 0o777 == 0o640
    assert mixin.mismatches(copy) == []
    assert "Nothing to change" in run("attach")
    assert "Warning" not in run("detach")
    assert snapshot(root) == before
    assert "Nothing to change" in run("detach")


def test_a_dry_run_shows_the_diff_and_changes_nothing(root, prod, run):
    before = snapshot(root)
    assert "-dependencies: [ceph]\n+dependencies: [ceph, kerbside]\n" in run("attach", "--dry-run")
    assert snapshot(root) == before


def test_the_environment_comes_from_the_option_then_the_variable_then_the_file(
    root, config, prod, run, monkeypatch
):
    write(root, {".environment": "\ufeffa\r\n"})
    write(config, {"environments/a/x.yml": "", "environments/b/x.yml": ""})
    run("attach", "--environment", "b/")
    assert Graph.read(config / "environments").users() == ["b"]
    run("attach")
    assert Graph.read(config / "environments").users() == ["b", "prod"]
    monkeypatch.delenv("KAYOBE_ENVIRONMENT")
    run("attach")
    assert Graph.read(config / "environments").users() == ["a", "b", "prod"]


@pytest.mark.parametrize(
    ("argv", "message"),
    [
        (["attach", "--environment", "prd"], "did you mean prod?"),
        (["detach", "--environment", "prd"], "did you mean prod?"),
        (["attach", "--environment", ""], "no environment is selected"),
        (["detach", "--environment", ""], "one of prod."),
        (["attach", "--environment", "kerbside"], "can't be a site's environment"),
        (["attach", "--environment", "../x", "--create"], "can't be a site's environment"),
        (["attach", "--config-path", "."], "site/etc/kayobe."),
        (["attach", "--config-path", "nowhere"], "is not a Kayobe config folder"),
    ],
)
def test_a_wrong_selection_is_refused(root, prod, run, refusal, monkeypatch, argv, message):
    run("attach")
    monkeypatch.chdir(root)
    assert message in refusal(*argv)


def test_broken_environments_are_refused_together(config, prod, refusal):
    write(config, {"environments/ceph/.kayobe-environment": "dependencies: [prod]"})
    write(config, {"environments/old/.kayobe-environment": "["})
    said = refusal("attach")
    assert "depend on each other" in said
    assert "old/.kayobe-environment:1: is not valid YAML" in said


def test_a_list_shared_through_a_link_is_not_edited(config, prod, refusal):
    (config / LISTING).rename(config / "shared")
    (config / LISTING).symlink_to(config / "shared")
    assert "could reach other environments" in refusal("attach")


def test_an_upgrade_is_caught_and_attach_makes_it(prod, copy, release, run, monkeypatch):
    run("attach")
    old = mixin.version()
    (release / "kolla/globals.yml").unlink()
    write(release, {"ansible/play.yml": "---\nnew\n"})
    assert "another build" in str(*mixin.mismatches(copy))
    monkeypatch.setattr(mixin, "version", lambda: "99")
    assert f"{old}, but 99 is installed" in str(*mixin.mismatches(copy))
    assert "-old\n+new\n" in run("attach", "--dry-run")
    assert f"from release {old} to 99" in run("attach")
    assert mixin.mismatches(copy) == []
    assert not (copy / "kolla").exists()


def test_hand_edits_are_caught_and_never_lost(prod, copy, run, refusal):
    run("attach")
    write(copy, {"ansible/play.yml": "mine", "mine.yml": ""})
    found = {(Path(problem.where).name, problem.what) for problem in mixin.mismatches(copy)}
    assert found == {("play.yml", "was edited by hand"), ("mine.yml", "was added by hand")}
    assert refusal("attach").count("by hand") == 2
    assert "holds changes made by hand" in run("detach")
    assert (copy / "ansible/play.yml").read_text() == "mine"


def test_a_missing_file_is_caught_and_restored(prod, copy, run):
    run("attach")
    (copy / "ansible/play.yml").unlink()
    assert "lacks ansible/play.yml" in str(*mixin.mismatches(copy))
    run("attach")
    assert mixin.mismatches(copy) == []


def test_what_git_and_python_do_to_the_copy_is_no_edit(prod, copy, run):
    run("attach")
    for path in filter(Path.is_file, copy.rglob("*")):
        path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
        path.chmod(0o600)
    write(copy, {"ansible/__pycache__/x.cpython-312.pyc": ""})
    assert mixin.mismatches(copy) == []
    assert "Nothing to change" in run("attach")


@pytest.mark.parametrize("text", ["<<<<<<< HEAD", '{"format": 2, "version": "9", "files": {}}'])
def test_an_unreadable_manifest_is_refused(prod, copy, run, refusal, text):
    run("attach")
    write(copy, {mixin.MANIFEST: text})
    assert "is damaged" in str(*mixin.mismatches(copy))
    assert "is damaged" in refusal("attach")


def test_a_link_is_only_listed(config, prod, copy, release, run):
    copy.symlink_to(release)
    before = snapshot(release)
    assert "order among ceph can change" in run("attach")
    assert "kerbside" in order(config, "prod")
    assert mixin.mismatches(copy) == []
    assert "attach didn't make it" in run("detach")
    assert copy.is_symlink()
    assert snapshot(release) == before


def test_a_plain_copy_passes_only_while_it_equals_the_package(prod, copy, release, run, refusal):
    assert "is missing" in str(*mixin.mismatches(copy))
    shutil.copytree(release, copy)
    write(copy, {"mine.yml": ""})
    assert "in mine.yml" in str(*mixin.mismatches(copy))
    assert "wasn't made by attach" in refusal("attach")
    (copy / "mine.yml").unlink()
    assert mixin.mismatches(copy) == []
    run("attach")
    assert mixin.manifest(copy).version == mixin.version()


def test_environments_share_the_copy_but_not_their_mixins(config, prod, copy, run):
    write(config, {"environments/test/x.yml": ""})
    run("attach")
    run("attach", "--environment", "test")
    assert "ceph" not in order(config, "test")
    assert order(config, "prod")[-2:] == ["kerbside", "prod"]
    assert mixin.mismatches(copy) == []
    assert "stays, for prod" in run("detach", "--environment", "test")
    assert order(config, "prod") == ["ceph", "kerbside", "prod"]
    run("detach")
    assert not copy.exists()


def test_a_mixin_that_the_site_has_dropped_is_caught(config, prod, copy, run):
    run("attach")
    write(config, {LISTING: "dependencies: [kerbside]"})
    assert "brings the mixin ceph into the environment prod" in str(*mixin.mismatches(copy))
    run("attach")
    assert order(config, "prod") == ["kerbside", "prod"]


def test_a_mixin_that_builds_on_ours_makes_no_cycle(config, prod, run, refusal):
    write(config, {"environments/ceph/.kayobe-environment": "dependencies: [kerbside]"})
    run("attach")
    assert order(config, "prod") == ["kerbside", "ceph", "prod"]
    assert "gets the mixin through ceph" in refusal("detach")


@given(st.data())
def test_ours_loads_last_and_brings_no_other_mixin(tmp_path_factory, data):
    listed = {}
    for name in "abcd":
        listed[name] = [other for other in listed if data.draw(st.booleans())]
    for name in ("prod", "test"):
        listed[name] = ["kerbside", *(other for other in "abcd" if data.draw(st.booleans()))]
    config = tmp_path_factory.mktemp("order")
    graph = Graph(listed, [])
    files = {f"{n}/.kayobe-environment": json.dumps({"dependencies": listed[n]}) for n in listed}
    files |= {f"kerbside/{name}": text.decode() for name, text in order_files(graph).items()}
    write(config / "environments", files)
    for name in ("prod", "test"):
        loaded = [each for each in order(config, name) if "/" not in each]
        assert loaded[-2:] == ["kerbside", name]
        assert set(loaded[:-1]) == graph.loaded_by(name)


def test_a_site_with_no_environment_gets_one_and_loses_it_again(root, config, run):
    write(config, {"kolla/passwords.yml": "a: hunter2\n", "dns.yml": "a: {{ kayobe_environment }}"})
    before = snapshot(root)
    assert "hunter2" not in run("attach", "--dry-run")
    said = run("attach")
    assert "export KAYOBE_ENVIRONMENT=site" in said
    assert "It is used in dns.yml" in said
    assert (root / ".environment").read_text() == "site\n"
    assert (config / "environments/site/kolla/passwords.yml").read_text() == "a: hunter2\n"
    assert "Nothing to change" in run("attach")
    write(root, {"etc/kolla/.environment": "site\n"})
    assert "hunter2" not in run("detach", "--dry-run")
    run("detach")
    assert snapshot(root) == before


@pytest.mark.parametrize("name", ["kerbside.yml", "kolla/passwords.yml"])
def test_the_new_environment_stays_once_the_site_keeps_a_file_there(root, config, run, name):
    run("attach", "--environment", "prod")
    kept = config / "environments/prod" / name
    kept.unlink(missing_ok=True)
    kept.write_text("mine")
    assert "The environment prod stays" in run("detach")
    assert kept.read_text() == "mine"
    assert order(config, "prod") == ["prod"]


def test_unused_environments_need_a_sign_that_the_cloud_is_in_the_base(config, run, refusal):
    write(config, {"environments/ci/x.yml": ""})
    assert "--create" in refusal("attach")
    assert "a new environment" in run("attach", "--create", "--dry-run")
    write(config, {"kolla/passwords.yml": ""})
    assert "a new environment" in run("attach", "--dry-run")
    write(config, {"environments/ci/kolla/passwords.yml": ""})
    assert "--create" in refusal("attach")


def test_a_base_that_sets_the_environment_path_is_refused(config, refusal):
    write(config, {"globals.yml": "#kayobe_environment:\nkayobe_env_config_path: /srv\n"})
    said = refusal("attach")
    assert "globals.yml:2: sets kayobe_env_config_path" in said
    assert "globals.yml:1" not in said


@pytest.mark.parametrize(
    ("kolla", "site", "warning"),
    [
        ({"kerbside/deployed": "ctl0\nctl1\n"}, {}, "is still deployed on ctl0, ctl1."),
        ({}, {"passwords.yml": "a: b\nkerbside_auth_secret_seed: c\n"}, "may still be deployed"),
        (
            {"kerbside/deployed": "other0\n", ".environment": "other\n"},
            {"certificates/kerbside-ca.pem": ""},
            "may still be deployed",
        ),
        ({"kerbside/report.json": ""}, {"certificates/kerbside-ca.pem": ""}, None),
    ],
)
def test_detach_warns_while_kerbside_may_run(root, prod, run, kolla, site, warning):
    run("attach")
    write(root / "etc/kolla", kolla)
    write(prod / "kolla", site)
    said = run("detach")
    assert warning in said if warning else "Warning" not in said
    assert all((prod / "kolla" / name).exists() for name in site)


@pytest.mark.parametrize(
    ("command", "environment"),
    [("attach", None), ("upgrade", "prod"), ("detach", "prod"), ("detach", None)],
)
def test_a_run_cut_off_at_any_write_is_finished_by_the_next(
    request, tmp_path, root, release, run, monkeypatch, command, environment
):
    if environment:
        request.getfixturevalue(environment)
    if command != "attach":
        run("attach")
    if command == "upgrade":
        write(release, {"ansible/play.yml": "new"})
        command = "attach"
    start = shutil.copytree(root, tmp_path / "start", symlinks=True)
    run(command)
    finished = snapshot(root)

    def cut_off(function, calls, last):
        def call(*args, **kwargs):
            if next(calls) == last:
                raise SystemExit
            return function(*args, **kwargs)

        return call

    for last in itertools.count():
        shutil.rmtree(root)
        shutil.copytree(start, root, symlinks=True)
        calls = itertools.count()
        try:
            with monkeypatch.context() as patch:
                for name in ("mkdir", "rename", "replace", "symlink", "unlink", "rmdir"):
                    patch.setattr(os, name, cut_off(getattr(os, name), calls, last))
                run(command)
            break
        except SystemExit:
            run(command)
            assert snapshot(root) == finished
    assert last > 3


@pytest.mark.parametrize(
    ("url", "pinned"),
    [
        ("https://token@git.example.com/k.git", "git+https://git.example.com/k.git@abc"),
        ("ssh://git@git.example.com/k.git", "git+ssh://git@git.example.com/k.git@abc"),
    ],
)
def test_an_install_from_git_is_pinned_to_its_commit(tmp_path, url, pinned):
    origin = {"url": url, "vcs_info": {"vcs": "git", "commit_id": "abc"}}
    write(tmp_path, {"direct_url.json": json.dumps(origin)})
    assert pin.requirement(metadata.PathDistribution(tmp_path)) == f"kayobe-kerbside @ {pinned}"


def test_the_command_starts_without_the_slow_libraries():
    code = "import sys, kayobe_kerbside.cli; print(*{'ansible', 'openstack'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == ""
