"""Finds this machine's devices and their memory. torch is imported only to ask about them."""

import ctypes
import gc
import platform
import re
import subprocess
import sys
from contextlib import suppress
from importlib import import_module
from pathlib import Path

import psutil

from configs.errors import SetupError
from models.errors import DeviceFailedError
from models.extras import are_installed

SHORT_OF_MEMORY = 0.05  # Memory is short when less than this share is free.
DETECTION_SECONDS = 120
# These are for NVIDIA, Jetson, AMD, any other renderer, and Windows' bridge to Linux.
_DRIVER_FILES = ("nvidiactl", "nvhost-ctrl", "kfd", "dri/renderD*", "dxg")
_OUT_OF_MEMORY = (
    "out of memory",
    "can't allocate memory",
    "_alloc_failed",
    "_allocation_failed",  # cuDNN counts this among its internal errors.
    "miopenstatusallocfailed",
    "out_of_device_memory",
    "invalid buffer size",  # Apple's GPU has a limit on each tensor.
)
# torch raises AcceleratorError for the runtime's errors, but RuntimeError for its libraries'.
_DEVICE_FAILURE = re.compile(
    r"^(cuda|hip)( driver)? error|(cudnn|cublas|hipblas)_status_(execution_failed|internal_error)"
    r"|triton error \[|miopenstatus(internal|unknown)error|device_lost",
    re.IGNORECASE,
)


def type_of(device: str) -> str:
    """Return `cuda` for `cuda:1`."""
    return device.partition(":")[0]


def is_accelerator(device: str) -> bool:
    return type_of(device) not in ("cpu", "remote")


def torch_name(device: str) -> str:
    """ROCm builds of torch call their devices cuda. A remote engine's own work is the CPU's."""
    if not is_accelerator(device):
        return "cpu"
    return "mps" if type_of(device) == "mps" else device.replace("rocm", "cuda")


def visible_accelerators() -> list[str]:
    import torch

    found = torch.accelerator.current_accelerator(check_available=True)
    if found is None:
        return []
    device_type = "rocm" if found.type == "cuda" and torch.version.hip else found.type
    return [f"{device_type}:{index}" for index in range(torch.accelerator.device_count())]


def detect_accelerators() -> list[str]:
    """Asks in a process of its own, so that the caller holds neither torch nor a device."""
    is_apple = (sys.platform, platform.machine()) == ("darwin", "arm64")
    has_driver = is_apple or any(any(Path("/dev").glob(name)) for name in _DRIVER_FILES)
    if not (has_driver and are_installed(["torch"])):
        return []
    command = [sys.executable, "-P", "-m", __name__]
    try:
        asked = subprocess.run(
            command, capture_output=True, text=True, timeout=DETECTION_SECONDS, check=True
        )
    except (subprocess.CalledProcessError, subprocess.TimeoutExpired) as error:
        cause = str(error.stderr or error).strip().splitlines()[-1]
        raise SetupError(
            f"torch cannot list this machine's devices: {cause}. "
            "Fix its installation or the driver, or run `rhapsode worker --device cpu`."
        ) from error
    return asked.stdout.splitlines()[-1].split()


def check_device(device: str) -> None:
    if not is_accelerator(device):
        return
    visible = visible_accelerators()
    if (device if ":" in device else f"{device}:0") not in visible:
        raise SetupError(
            f"There is no device {device}: torch sees {', '.join(visible) or 'only the CPU'}. "
            f"Name one of those, or install the driver and torch's build for {type_of(device)}."
        )


def _memory_mb(device: str) -> tuple[float, float]:
    """Return the free and the total memory. Apple's GPU shares the CPU's."""
    torch = sys.modules.get("torch")
    if torch and type_of(device) in ("cuda", "rocm", "xpu"):
        with suppress(RuntimeError):  # Integrated Intel GPUs, which share it too, cannot say.
            free, total = torch.accelerator.get_memory_info(torch.device(torch_name(device)).index)
            return free / 2**20, total / 2**20
    memory = psutil.virtual_memory()
    return memory.available / 2**20, memory.total / 2**20


def free_memory_mb(device: str) -> float:
    """Return the free memory, importing torch first if it must be asked."""
    if is_accelerator(device):
        import_module("torch")
    return _memory_mb(device)[0]


def is_short_of_memory(device: str) -> bool:
    free, total = _memory_mb(device)
    return free < total * SHORT_OF_MEMORY


def is_out_of_memory(error: BaseException | None) -> bool:
    """Only CUDA's and Intel's allocators raise a class of their own, so the words must tell."""
    if error is None:
        return False
    words = str(error).lower() if isinstance(error, RuntimeError) else ""
    is_ours = isinstance(error, MemoryError) or any(sign in words for sign in _OUT_OF_MEMORY)
    return is_ours or is_out_of_memory(error.__cause__)


def raise_if_device_failed(error: BaseException) -> None:
    """Raise `DeviceFailedError` if this error, or one that caused it, is the device's own."""
    if isinstance(error, DeviceFailedError):
        raise error
    if is_out_of_memory(error):
        return
    if type(error).__name__ == "AcceleratorError" or (
        isinstance(error, RuntimeError) and _DEVICE_FAILURE.search(str(error))
    ):
        raise DeviceFailedError(str(error).partition("\n")[0] or repr(error)) from error
    if error.__cause__ is not None:
        raise_if_device_failed(error.__cause__)


def release_memory(device: str) -> None:
    """Hand what is no longer used back to the system, where other processes can have it."""
    gc.unfreeze()  # A model may have been set aside with an import.
    gc.collect()
    if (torch := sys.modules.get("torch")) and is_accelerator(device):
        with suppress(RuntimeError):  # It has none to hand back.
            torch.get_device_module(type_of(torch_name(device))).empty_cache()
    with suppress(AttributeError):  # Only glibc has it, and only glibc keeps freed memory so.
        ctypes.CDLL(None).malloc_trim(0)


if __name__ == "__main__":
    print(*visible_accelerators())
