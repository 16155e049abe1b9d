import stat

import pytest

from kayobe_kerbside.common import files


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def test_a_reader_of_the_old_file_never_sees_the_new_one(tmp_path):
    path = tmp_path / "deep/file"
    files.replace(path, "old", 0o644)
    with path.open() as reader:
        files.replace(path, "new", 0o600)
        assert reader.read() == "old"
    assert (files.tree(tmp_path), mode(path)) == ({"deep/file": "new"}, 0o600)


@pytest.mark.parametrize("check", [False, True])
def test_only_what_differs_is_written_and_nothing_under_check(tmp_path, check):
    before = {"same": "1", "changed": "1", "doomed": "1"}
    for name, text in before.items():
        (tmp_path / name).write_text(text)
    wanted = {"same": "1", "changed": "2", "doomed": None, "absent": None, "empty": ""}
    changed = files.write({str(tmp_path / name): text for name, text in wanted.items()}, check)
    assert changed == [str(tmp_path / name) for name in ("changed", "doomed", "empty")]
    assert files.tree(tmp_path) == (before if check else {"same": "1", "changed": "2", "empty": ""})


def test_a_mirror_is_private_exact_and_settles(tmp_path):
    folder, wanted = tmp_path / "mirror", {"a": "1", "sub/b": "é\n"}
    assert files.mirror(folder, wanted, check=True) == ["a", "sub/b"]
    assert not folder.exists()
    files.mirror(folder, {"stray": "x"}, check=False)
    assert files.mirror(folder, wanted, check=False) == ["stray", "a", "sub/b"]
    assert (files.tree(folder), mode(folder), mode(folder / "sub/b")) == (wanted, 0o700, 0o600)
    assert files.mirror(folder, wanted, check=False) == []


def test_files_are_read_by_pattern(tmp_path):
    path = tmp_path / "nova-api/policy.yaml"
    files.replace(path, "rules", 0o600)
    found = files.read([f"{tmp_path}/nova*/policy.yaml", f"{tmp_path}/missing"])
    assert found == {str(path): "rules"}
