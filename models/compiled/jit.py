"""Turns a function written with `dsl` into machine code, with the LLVM that llvmlite ships."""

import ctypes
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, get_type_hints

import llvmlite
import numpy as np
from llvmlite import binding

from models.compiled.disk_cache import as_array, cached, version_of
from models.compiled.dsl import Code, Index, Pointer
from models.compiled.targets import Target

_SYMBOL = "kernel"


@dataclass(frozen=True)
class Kernel:
    call: Callable[..., None]  # It takes an address for each `Pointer`, unchecked.
    address: int
    _owner: Any  # The machine code lives only as long as this.


@cache
def kernel(write: Callable[..., None], target: Target, *constants: int) -> Kernel:
    """`write` takes the `Code`, then the constants, then its pointers and indices.

    The result is kept on disk, so it may depend only on its own file and on this package.
    """
    kinds = [kind for kind in get_type_hints(write).values() if kind in (Pointer, Index)]
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    machine = binding.Target.from_triple(binding.get_process_triple()).create_target_machine(
        features=",".join(f"+{feature}" for feature in target.features), jit=True
    )

    def compiled() -> np.ndarray:
        code = Code(_SYMBOL, kinds, target)
        write(code, *constants, *code.parameters)
        return as_array(machine.emit_object(_optimised(code.finish(), machine)))

    name = "-".join(map(str, [f"{write.__module__}.{write.__name__}", target.name, *constants]))
    version = version_of(Path(inspect.getfile(write)), llvmlite.__version__, machine.triple)
    machine_code = cached(f"kernels/{name}", version, compiled, only_own=True)
    owner = binding.create_mcjit_compiler(binding.parse_assembly(""), machine)
    owner.add_object_file(binding.ObjectFileRef.from_data(machine_code.tobytes()))
    owner.finalize_object()
    address = owner.get_function_address(_SYMBOL)
    return Kernel(ctypes.CFUNCTYPE(None, *[ctypes.c_int64] * len(kinds))(address), address, owner)


def _optimised(assembly: str, machine: binding.TargetMachine) -> binding.ModuleRef:
    module = binding.parse_assembly(assembly)
    module.verify()
    passes = binding.create_new_module_pass_manager()
    passes.add_sroa_pass()
    passes.add_loop_rotate_pass()
    passes.run(module, binding.create_pass_builder(machine, binding.PipelineTuningOptions()))
    return module
