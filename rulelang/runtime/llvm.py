"""LLVM text to a function that Python can call, on this processor.

The machine code is kept in the user's cache folder, or each command would compile it again.
"""

from __future__ import annotations

import ctypes
import hashlib
import os
import weakref
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from functools import cache
from pathlib import Path
from typing import Any, Literal, NamedTuple

import llvmlite
from llvmlite import binding as llvm

from rulelang.errors import RulelangError
from rulelang.runtime.cache import cache_folder

# What `RULELANG_CPU` may name, with a feature that the processor must have for each.
_LEVELS = {"x86-64": "sse2", "x86-64-v2": "sse4.2", "x86-64-v3": "avx2", "x86-64-v4": "avx512bw"}
_SHUFFLE_BYTES = {"avx512bw": 64, "avx2": 32, "sse4.2": 16}
_MOST_KEPT = 500


class Processor(NamedTuple):
    name: str
    features: str
    shuffle: int
    """The bytes in its widest byte shuffle, or 0."""


def processor() -> Processor:
    """This processor, or the older kind that `RULELANG_CPU` limits it to."""
    return _processor(os.environ.get("RULELANG_CPU", ""))


@cache
def _processor(level: str) -> Processor:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    features = llvm.get_host_cpu_features()
    if not level:
        shuffle = next((size for name, size in _SHUFFLE_BYTES.items() if features.get(name)), 0)
        return Processor(llvm.get_host_cpu_name(), features.flatten(), shuffle)
    allowed = [name for name, feature in _LEVELS.items() if features.get(feature)]
    if level not in allowed:
        can = f"it can be {', '.join(allowed)}" if allowed else "it is for x86-64 alone"
        raise RulelangError(f"RULELANG_CPU is `{level}`; on this processor {can}")
    return Processor(level, "", _SHUFFLE_BYTES.get(_LEVELS[level], 0))


def compiled(
    text: str,
    name: str,
    parameters: Sequence[Any],
    passes: Literal["none", "inline", "all"] = "none",
    target: Processor | None = None,
    unroll: bool = True,
) -> Callable[..., None]:
    """The module's function of that name, whose parameters are given as ctypes types.

    ctypes lets go of the interpreter's lock while it runs. Code that is written as vectors needs
    no `passes` before the code generator's own, and compiles faster without.
    """
    target = target or processor()
    machine = llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine(
        cpu=target.name, features=target.features, opt=2, jit=True
    )
    recipe = (llvmlite.__version__, llvm.llvm_version_info, machine.triple, target, passes, unroll)
    key = hashlib.sha256(f"{recipe}{text}".encode()).hexdigest()
    code = _recall(key)
    # These must be closed last to first, and Python's cycle collector would keep no order.
    with ExitStack() as stack:
        context = stack.enter_context(llvm.create_context())
        module = stack.enter_context(llvm.parse_assembly("" if code else text, context))
        module.triple, module.data_layout = machine.triple, str(machine.target_data)
        module.verify()
        if passes != "none" and not code:
            _optimise(module, machine, passes == "all", unroll)
        engine = stack.enter_context(llvm.create_mcjit_compiler(module, machine))
        if code:
            engine.add_object_file(llvm.ObjectFileRef.from_data(code))
        else:
            engine.set_object_cache(lambda _, made: _keep(key, made))
        engine.finalize_object()
        function = ctypes.CFUNCTYPE(None, *parameters)(engine.get_function_address(name))
        # At exit it is left alone, since another thread may still be running the code.
        weakref.finalize(function, stack.pop_all().close).atexit = False
    return function


def _optimise(module: Any, machine: Any, fully: bool, unroll: bool) -> None:
    tuning = llvm.create_pipeline_tuning_options(speed_level=2)
    tuning.loop_unrolling = unroll
    builder = llvm.create_pass_builder(machine, tuning)
    if fully:
        manager = builder.getModulePassManager()
    else:
        manager = llvm.create_new_module_pass_manager()
        manager.add_always_inliner_pass()
    manager.run(module, builder)


def _folder() -> Path:
    """Code is taken only from a folder that no other user can write to."""
    cache_folder().mkdir(mode=0o700, parents=True, exist_ok=True)
    (folder := cache_folder() / "compiled").mkdir(mode=0o700, exist_ok=True)
    status = folder.stat()
    if hasattr(os, "getuid") and (status.st_uid != os.getuid() or status.st_mode & 0o022):
        raise PermissionError(folder)
    return folder


def _checksum(key: str, code: bytes) -> bytes:
    return hashlib.sha256(key.encode() + code).digest()


def _recall(key: str) -> bytes | None:
    """Machine code that was made before. LLVM would crash on a damaged file, hence the checksum."""
    with suppress(OSError):
        kept = (path := _folder() / key).read_bytes()
        if kept[:32] == _checksum(key, kept[32:]):
            path.touch()
            return kept[32:]
    return None


def _keep(key: str, code: bytes) -> None:
    """A file that is read while it is being written fails its checksum, so no lock is needed."""
    with suppress(OSError):
        (_folder() / key).write_bytes(_checksum(key, code) + code)
        if len(paths := list(_folder().iterdir())) > _MOST_KEPT:
            for path in sorted(paths, key=os.path.getmtime)[: -_MOST_KEPT // 2]:
                path.unlink()
