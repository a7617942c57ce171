"""Compiles the kernels for this processor, with the LLVM that llvmlite brings."""

import ctypes
import hashlib
from collections.abc import Callable
from functools import cache
from importlib.resources import files
from typing import Any

import llvmlite
from llvmlite import binding as llvm

from models.engines.piper.keeping import Arrays, as_array, kept
from models.engines.piper.registers import AVX2, AVX512, Arguments, Registers

_SOURCES = ("compiling", "emitting", "kernels", "registers", "winograd")
_SIGNATURE = ctypes.CFUNCTYPE(None, *[ctypes.c_int64] * len(Arguments._fields))


def usable_registers() -> list[Registers]:
    """The best first. None where the system forbids a process to make code."""
    try:
        llvm.check_jit_execution()
        features = llvm.get_host_cpu_features()
    except (OSError, RuntimeError):
        return []
    return [each for each in (AVX512, AVX2) if all(map(features.get, each.features))]


@cache
def kernel(registers: Registers, taps: int) -> Callable[..., None]:
    return _SIGNATURE(_library(registers).get_function_address(f"convolve_{taps}"))


@cache  # The code lives only as long as this object.
def _library(registers: Registers) -> Any:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    features = ",".join(f"+{feature}" for feature in registers.features)
    machine = llvm.Target.from_default_triple().create_target_machine(features=features, jit=True)

    def compiled() -> Arrays:
        from models.engines.piper.kernels import write_kernels  # Slow to import.

        module = llvm.parse_assembly(write_kernels(registers))
        return {"code": as_array(machine.emit_object(module))}

    recipe = hashlib.sha256(f"{llvmlite.__version__} {machine.triple} {registers}".encode())
    for name in _SOURCES:
        recipe.update(files(__package__).joinpath(f"{name}.py").read_bytes())
    code = kept(f"kernels-{recipe.hexdigest()[:32]}", compiled)["code"]
    library = llvm.create_mcjit_compiler(llvm.parse_assembly(""), machine)
    library.add_object_file(llvm.ObjectFileRef.from_data(code.tobytes()))
    library.finalize_object()
    return library
