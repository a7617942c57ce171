"""What the kernels and their caller agree on: the registers in use, and the arguments."""

from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

Address = TypeVar("Address")
Count = TypeVar("Count")


@dataclass(frozen=True)
class Registers:
    features: tuple[str, ...]
    lanes: int
    # How many tiles are multiplied at once. Each has two registers of sums.
    group: int

    @property
    def panel(self) -> int:
        """How many output channels are multiplied at once."""
        return 2 * self.lanes


AVX512 = Registers(("avx512f", "avx2", "fma"), lanes=16, group=12)
AVX2 = Registers(("avx2", "fma"), lanes=8, group=6)


class Arguments(NamedTuple, Generic[Address, Count]):
    """Channels are whole vectors on the way in, and whole panels on the way out."""

    source: Address
    source_rows: Count
    target: Address
    target_rows: Count
    # Each is shaped like the target, or else is one row with a stride of 0.
    addend: Address
    addend_stride: Count
    other_addend: Address
    other_addend_stride: Count
    spread: Address  # Scratch: [group, vector of channels, point, tile, lane].
    products: Address  # Scratch: [group, point, tile, channel of the panel].
    weights: Address  # [panel, point, channel in, channel of the panel].
    bias: Address
    slope: Address
    zeros: Address  # A row of them, as wide as either signal.
    channels_in: Count
    channels_out: Count
    dilation: Count
    padding: Count
    block_tiles: Count
