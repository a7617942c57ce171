"""What the tuned layers know of the processor that they run on."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import torch

from models.engines.kokoro.tuned.jit import Kernel, Target, may_run_new_code


@dataclass(frozen=True)
class Processor:
    target: Target
    panel_vectors: int  # As many as leave a register for each of `multiply`'s sums.

    @property
    def panel_columns(self) -> int:
        return self.panel_vectors * self.target.lanes

    def kernel(self, write: Callable[..., None], *constants: int) -> Kernel:
        return _compiled(write, self.target, *constants)


# By torch's names. Both give the same bytes.
PROCESSORS = {
    "AVX2": Processor(Target("+avx2,+fma", lanes=8), panel_vectors=2),
    "AVX512": Processor(Target("+avx2,+fma,+avx512f,+avx512vl,+avx512dq", 16), panel_vectors=4),
}
_compiled = cache(Kernel)


def this_processor() -> Processor | None:
    return PROCESSORS.get(torch.backends.cpu.get_cpu_capability()) if may_run_new_code() else None
