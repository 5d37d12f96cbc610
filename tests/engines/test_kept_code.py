"""Machine code is kept between runs, and is used only if it is whole and the user's own."""

import ctypes
import os
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from rulelang.learning.features import store
from rulelang.runtime import cache, llvm
from rulelang.syntax import parser

posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions and links")


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("RULELANG_CACHE", str(tmp_path))
    return tmp_path / "compiled"


def stored(number):
    text = f"define void @run(ptr %cell) {{\n  store i64 {number}, ptr %cell\n  ret void\n}}"
    llvm.compiled(text, "run", [ctypes.c_void_p])(ctypes.byref(cell := ctypes.c_int64()))
    return cell.value


def test_kept_code_is_not_compiled_again(folder, monkeypatch):
    assert (stored(1), stored(2)) == (1, 2)
    monkeypatch.setattr(llvm, "keep_code", lambda *made: again.append(made))
    again = []
    assert (stored(1), stored(2), again) == (1, 2, [])


def test_another_process_writes_the_same_text(folder):
    script = """import rulelang
found = rulelang.load("chunking").predict({"word": ["a"], "pos": ["DT"]}, engine="native")
assert found.labels == [["B-NP"]]"""
    for seed in "12":
        environment = os.environ | {"PYTHONHASHSEED": seed}
        subprocess.run([sys.executable, "-c", script], env=environment, check=True)
    assert len(list(folder.iterdir())) == 2  # the kernel, and the parser's tables


@pytest.mark.parametrize("size", [0, 32, 100])
def test_a_damaged_file_is_made_again(folder, size):
    stored(3)
    (path,) = folder.iterdir()
    path.write_bytes((whole := path.read_bytes())[:size])
    assert stored(3) == 3
    assert path.read_bytes() == whole


@posix
def test_a_folder_that_others_can_write_to_is_not_used(folder):
    stored(4)
    (path,) = folder.iterdir()
    assert cache.recall_code(path.name)
    folder.chmod(0o777)
    assert cache.recall_code(path.name) is None
    assert (stored(4), stored(5), list(folder.iterdir())) == (4, 5, [path])


def test_no_folder_is_needed(folder):
    folder.write_text("in the way")
    assert stored(6) == 6


def test_the_folder_stays_small(folder, monkeypatch):
    monkeypatch.setattr(cache, "_MOST_KEPT", 4)
    assert [stored(number) for number in range(10)] == list(range(10))
    assert 2 <= len(list(folder.iterdir())) <= 4


def test_only_our_own_files_are_evicted(folder, monkeypatch):
    monkeypatch.setattr(cache, "_MOST_KEPT", 4)
    folder.mkdir(mode=0o700)
    others = [folder / name for name in ("notes.txt", "0" * 64)]
    for path in others:
        path.write_text("mine")
    (folder / ("1" * 64)).mkdir()
    assert [stored(number) for number in range(10)] == list(range(10))
    assert [path.read_text() for path in others] == ["mine"] * 2
    assert len(list(folder.iterdir())) <= 4 + 3


class Touching:
    """Unpickling this makes a file."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


@posix
@pytest.mark.parametrize("opened", ["folder", "file"])
def test_tables_that_others_could_have_written_are_not_unpickled(folder, opened):
    parser._lark()
    (path,) = folder.iterdir()
    assert parser._lark().source_path == "<deserialized>"
    planted = pickle.dumps(Touching(mark := folder.parent / "ran"))
    cache.keep_code(path.name, planted)
    (folder.parent / "grammar").write_bytes(b"\n" + planted)
    (folder if opened == "folder" else path).chmod(0o777)
    assert parser._lark().parse("p.") and not mark.exists()


@posix
def test_no_link_is_written_through(folder):
    vectors = store.Store("a" * 24, 2)

    def write_all():
        stored(7)
        parser._lark()
        vectors.describe("model", "1")
        vectors.put("A", np.ones((1, 2), np.float16))

    write_all()
    paths = [path for path in folder.parent.rglob("*") if path.is_file()]
    (target := folder.parent / "thesis.txt").write_text("mine")
    for path in paths:
        path.unlink()
        path.symlink_to(target)
    write_all()
    assert target.read_text() == "mine" and len(paths) == 4
    assert not any(path.is_symlink() for path in paths)


@posix
def test_a_link_to_a_folder_is_followed_only_if_it_is_the_users_own(folder, monkeypatch):
    (elsewhere := folder.parent / "elsewhere").mkdir()
    (link := folder.parent / "embeddings").symlink_to(elsewhere)
    cache.keep(link / "a", b"")
    monkeypatch.setattr(os, "geteuid", lambda: os.getuid() + 1)
    with pytest.raises(OSError, match="embeddings"):
        cache.keep(link / "b", b"")
    assert os.listdir(elsewhere) == ["a"]


def test_clearing_embeddings_leaves_other_files(folder):
    vectors = store.Store("a" * 24, 2)
    vectors.describe("model", "1")
    vectors.put("A", np.ones((1, 2), np.float16))
    (notes := vectors.folder / "notes.txt").write_text("mine")
    store.clear(*store.contents())
    assert list(vectors.folder.iterdir()) == [notes]
