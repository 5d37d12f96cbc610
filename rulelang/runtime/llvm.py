"""LLVM text to a function that Python can call, on this processor.

The machine code is kept in the user's cache folder, or each command would compile it again.
"""

from __future__ import annotations

import ctypes
import os
import weakref
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import cache
from typing import Any, Literal, NamedTuple

import llvmlite
from llvmlite import binding as llvm

from rulelang.errors import RulelangError
from rulelang.runtime.cache import code_key, keep_code, recall_code

# What `RULELANG_CPU` may name, with a feature that the processor must have for each.
_LEVELS = {"x86-64": "sse2", "x86-64-v2": "sse4.2", "x86-64-v3": "avx2", "x86-64-v4": "avx512bw"}
_SHUFFLE_BYTES = {"avx512bw": 64, "avx2": 32, "sse4.2": 16}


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
    key = code_key(recipe, text)
    code = recall_code(key)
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
            engine.set_object_cache(lambda _, made: keep_code(key, made))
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
