from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np
import torch

from models.errors import ModelUnavailableError


def choose_dtype(asked: str, device: torch.device, on_gpu: torch.dtype) -> torch.dtype:
    """Choose a precision. A CPU emulates half precision slowly, as an older GPU does bfloat16."""
    if asked != "auto":
        dtype: torch.dtype = getattr(torch, asked)
        return dtype
    if device.type == "cpu":
        return torch.float32
    if on_gpu == torch.bfloat16 and device.type == "cuda":
        with torch.cuda.device(device):
            if not torch.cuda.is_bf16_supported(including_emulation=False):
                return torch.float32  # Weights made for bfloat16 may overflow float16.
    return on_gpu


def seeded(device: torch.device, noise: np.random.Generator) -> torch.Generator:
    return torch.Generator(device).manual_seed(int(noise.integers(2**63)))


@contextmanager
def own_noise(device: torch.device, noise: np.random.Generator) -> Iterator[None]:
    """The packages draw from torch's global generators. Seed those, and put them back after."""
    own = seeded(device, noise)
    # `torch.manual_seed` would reseed every other device for good.
    accelerators = [] if device.type == "cpu" else [device]
    with torch.random.fork_rng(accelerators, device_type=device.type), torch.inference_mode():
        torch.default_generator.manual_seed(own.initial_seed())
        for each in accelerators:
            torch.get_device_module(each).set_rng_state(own.get_state(), each)
        yield


@contextmanager
def loading(name: str, source: object, device: torch.device) -> Iterator[None]:
    """Making a model draws its first weights at random, which must not move the generator."""
    try:
        with torch.random.fork_rng([], device_type="cpu"):
            yield
    except Exception as error:  # torch, transformers and safetensors raise many kinds.
        raise ModelUnavailableError(
            f"Model {name} did not load from {source} on {device} ({error!r}). "
            f"Check engines.{name}.options.model, its files, and the device's free memory."
        ) from error


def on_each_step(module: torch.nn.Module, action: Callable[[], None]) -> None:
    """One text may take minutes on a CPU, and the watchdog must see it move."""
    module.register_forward_hook(lambda *_: action())
