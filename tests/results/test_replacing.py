import os
import stat
import threading

import pytest

from rulelang import RulelangError
from rulelang.runtime.replacing import protecting, replacing


@pytest.fixture
def old(tmp_path):
    (tmp_path / "old").write_text("old")
    return tmp_path / "old"


def replace(path, **options):
    with replacing(path, "w", **options) as file:
        file.write("né")


@pytest.mark.parametrize("error", [ValueError, KeyboardInterrupt])
def test_a_failure_leaves_the_folder_as_it_was(old, error):
    for path in (old, old.with_name("new")):
        with pytest.raises(error), replacing(path) as file:
            file.write(b"half")
            raise error
    assert (old.read_text(), list(old.parent.iterdir())) == ("old", [old])


def test_permissions_are_kept_or_follow_the_umask(old):
    old.chmod(0o640)
    replace(old)
    assert (old.read_text("utf-8"), stat.S_IMODE(old.stat().st_mode)) == ("né", 0o640)
    usual = old.with_name("usual")
    usual.touch()
    replace(old.with_name("new"))
    assert old.with_name("new").stat().st_mode == usual.stat().st_mode


def test_a_read_only_file_is_refused(old):
    old.chmod(0o444)
    if os.access(old, os.W_OK):
        pytest.skip("this user may write to any file")
    with pytest.raises(PermissionError):
        replace(old)
    assert old.read_text() == "old"


def test_a_link_stays_a_link(old):
    (link := old.with_name("link")).symlink_to(old.name)
    replace(link)
    assert link.is_symlink()
    assert old.read_text("utf-8") == "né"


def test_an_input_is_refused_under_any_name(old):
    (link := old.with_name("link")).symlink_to(old.name)
    with pytest.raises(RulelangError, match="is an input"), protecting(["chou_fasman", old]):
        replace(link)
    assert old.read_text() == "old"
    with protecting([old]):
        replace(link, despite=[old])
    assert old.read_text("utf-8") == "né"


def test_a_pipe_is_written_to(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    writer = threading.Thread(target=replace, args=[pipe])
    writer.start()
    assert pipe.read_text("utf-8") == "né"
    writer.join()
    assert pipe.is_fifo()


def test_an_open_descriptor_is_appended_to(old):
    with old.open("a") as file:
        replace(f"/dev/fd/{file.fileno()}")
    assert old.read_text("utf-8") == "oldné"


def test_an_error_names_the_file_that_was_asked_for(tmp_path):
    with pytest.raises(FileNotFoundError) as caught:
        replace(tmp_path / "no" / "file")
    assert caught.value.filename == str(tmp_path / "no" / "file")
