import pytest

from pickcite.saving import replacing


def test_the_mode_and_a_symbolic_link_are_kept(tmp_path):
    target, link = tmp_path / "v1.json", tmp_path / "current.json"
    target.write_text("old")
    target.chmod(0o600)
    link.symlink_to(target.name)
    with replacing(link) as file:
        file.write(b"new")
    assert (link.is_symlink(), target.read_text()) == (True, "new")
    assert target.stat().st_mode & 0o777 == 0o600


def test_a_failure_leaves_the_old_file_and_no_other(tmp_path):
    (tmp_path / "a").write_text("old")
    with pytest.raises(KeyboardInterrupt), replacing(tmp_path / "a"):
        raise KeyboardInterrupt
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
