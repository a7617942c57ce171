from dataclasses import dataclass
from functools import cache


@dataclass(frozen=True)
class Target:
    name: str
    features: tuple[str, ...]  # These are LLVM's names.
    lanes: int  # A vector holds this many numbers.


AVX2 = Target("AVX2", ("avx2", "fma"), lanes=8)
AVX512 = Target("AVX-512", (*AVX2.features, "avx512f", "avx512vl", "avx512dq"), lanes=16)
TARGETS = {target.name: target for target in (AVX512, AVX2)}


@cache
def usable_targets() -> tuple[Target, ...]:
    """Return this processor's targets, best first. With none, an engine runs its plain path."""
    try:
        from llvmlite import binding  # It is installed only on x86-64.

        binding.check_jit_execution()  # SELinux or systemd may forbid a process to make code.
        offered = binding.get_host_cpu_features()
    except (ImportError, OSError, RuntimeError):
        return ()
    return tuple(each for each in TARGETS.values() if all(map(offered.get, each.features)))
