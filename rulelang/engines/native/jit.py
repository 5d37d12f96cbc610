"""LLVM text to a function that Python can call, on this processor."""

from __future__ import annotations

import ctypes
import os
from functools import cache
from typing import NamedTuple

from llvmlite import binding as llvm

from rulelang.errors import RulelangError

# What `RULELANG_CPU` may name, with a feature that the processor must have for each.
_LEVELS = {"x86-64": "sse2", "x86-64-v2": "sse4.2", "x86-64-v3": "avx2", "x86-64-v4": "avx512bw"}
_SHUFFLE_BYTES = {"avx512bw": 64, "avx2": 32, "sse4.2": 16}
_SIGNATURE = ctypes.CFUNCTYPE(
    None, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_int64, ctypes.c_int64, ctypes.c_char_p
)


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


class Compiled:
    """A module's `@run`. ctypes lets go of the interpreter's lock while it runs."""

    def __init__(self, text: str, target: Processor) -> None:
        machine = llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine(
            cpu=target.name, features=target.features, opt=2, jit=True
        )
        module = llvm.parse_assembly(text)
        module.triple = machine.triple
        module.verify()
        self._engine = llvm.create_mcjit_compiler(module, machine)
        self._engine.finalize_object()
        self.run = _SIGNATURE(self._engine.get_function_address("run"))
