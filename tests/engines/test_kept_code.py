"""Machine code is kept between runs, and is used only if it is whole and the user's own."""

import ctypes
import os
import subprocess
import sys

import pytest

from rulelang.runtime import llvm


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
    monkeypatch.setattr(llvm, "_keep", lambda *made: again.append(made))
    again = []
    assert (stored(1), stored(2), again) == (1, 2, [])


def test_another_process_writes_the_same_text(folder):
    script = """import rulelang
found = rulelang.load("chunking").predict({"word": ["a"], "pos": ["DT"]}, engine="native")
assert found.labels == [["B-NP"]]"""
    for seed in "12":
        environment = os.environ | {"PYTHONHASHSEED": seed}
        subprocess.run([sys.executable, "-c", script], env=environment, check=True)
    assert len(list(folder.iterdir())) == 1


@pytest.mark.parametrize("size", [0, 32, 100])
def test_a_damaged_file_is_made_again(folder, size):
    stored(3)
    (path,) = folder.iterdir()
    path.write_bytes((whole := path.read_bytes())[:size])
    assert stored(3) == 3
    assert path.read_bytes() == whole


@pytest.mark.skipif(not hasattr(os, "getuid"), reason="needs POSIX permissions")
def test_a_folder_that_others_can_write_to_is_not_used(folder):
    stored(4)
    (path,) = folder.iterdir()
    assert llvm._recall(path.name)
    folder.chmod(0o777)
    assert llvm._recall(path.name) is None
    assert (stored(4), stored(5), list(folder.iterdir())) == (4, 5, [path])


def test_no_folder_is_needed(folder):
    folder.write_text("in the way")
    assert stored(6) == 6


def test_the_folder_stays_small(folder, monkeypatch):
    monkeypatch.setattr(llvm, "_MOST_KEPT", 4)
    assert [stored(number) for number in range(10)] == list(range(10))
    assert 2 <= len(list(folder.iterdir())) <= 4
