from collections.abc import Callable
from dataclasses import dataclass

from models.compiled import bfloat16
from models.compiled.jit import kernel
from models.compiled.targets import AVX2, AVX512, Target, usable_targets


@dataclass(frozen=True)
class Processor:
    target: Target
    panel_vectors: int  # This many leave a register for each of `multiply`'s sums.
    has_bfloat16: bool = False

    @property
    def panel_columns(self) -> int:
        return self.panel_vectors * self.target.lanes

    def kernel(self, write: Callable[..., None], *constants: int) -> Callable[..., None]:
        return kernel(write, self.target, *constants).call


PROCESSORS = {
    each.target.name: each
    for each in (
        Processor(bfloat16.AVX512_BF16, panel_vectors=4, has_bfloat16=True),
        Processor(AVX512, panel_vectors=4),
        Processor(AVX2, panel_vectors=2),
    )
}


def usable_processors() -> list[Processor]:
    """Return the ways in which this processor can run, best first."""
    targets = (bfloat16.AVX512_BF16,) * bfloat16.is_faster_here() + usable_targets()
    return [PROCESSORS[target.name] for target in targets]
