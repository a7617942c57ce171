"""A pretend accelerator, whose tensors are really on the CPU.

It raises wherever a real one would on mixing devices, and wherever the host would have to wait for
it outside the functions that a test allows. It calls itself `xpu`, so CUDA-only calls fail too.
"""

import sys
from collections import Counter
from contextlib import nullcontext

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

DEVICE = torch.device("xpu:0")
# These return a value to the host, or a shape that depends on values.
_WAITING = {
    *("item", "tolist", "__bool__", "__int__", "__float__", "__index__", "equal", "allclose"),
    *("nonzero", "masked_select", "unique", "repeat_interleave", "istft", "linalg_eigh"),
}
_INDEXING = ("__getitem__", "__setitem__")
_ATTRIBUTES = {"device": DEVICE, "is_cpu": False, "is_xpu": True}


class MixedDevicesError(AssertionError):
    pass


class UnplannedSyncError(AssertionError):
    pass


class PretendDevice(TorchFunctionMode):
    """`syncs` counts the host's waits, by the nearest function of ours that made each."""

    def __init__(self, monkeypatch):
        super().__init__()
        self.syncs = Counter()
        self.planned = None  # These are the functions that may wait. None allows any.
        self._in_flight = []
        pretend = self

        class Event:
            def __init__(self, _device):
                self._copies = []

            def record(self, _stream):
                self._copies, pretend._in_flight = pretend._in_flight, []

            def synchronize(self):
                pretend._sync("Event.synchronize")
                for target, values in self._copies:
                    target.copy_(values)

        monkeypatch.setattr(torch, "Event", Event)
        monkeypatch.setattr(torch.accelerator, "current_stream", lambda _device: None)
        monkeypatch.setattr(torch.accelerator, "device_index", lambda _index: nullcontext())

    def __torch_function__(self, func, _types, args=(), kwargs=None):
        name, kwargs = func.__name__, dict(kwargs or {})
        if name in ("__get__", "__set__"):
            return _attribute(func, args)
        if name in ("to", "cpu"):
            return self._move(name, args, kwargs)
        if name == "pin_memory":
            return args[0]
        kwargs.pop("pin_memory", None)
        tensors = [each for each in tree_leaves((args, kwargs)) if isinstance(each, Tensor)]
        is_there = any(map(is_on_device, tensors))
        if is_there:
            self._check(name, args, tensors)
        if (device := kwargs.get("device")) is not None and name != "_parse_to":
            is_there = torch.device(device).type == DEVICE.type
            kwargs["device"] = "cpu" if is_there else device
        if is_there and name in ("tensor", "as_tensor", "new_tensor"):
            self._sync(name)
        result = func(*args, **kwargs)
        if is_there:
            for each in tree_leaves(result):
                _mark(each)
        return result

    def _check(self, name, args, tensors):
        if name in ("numpy", "__array__"):
            raise MixedDevicesError("NumPy cannot read a tensor that is on the device.")
        if name in _INDEXING and is_on_device(args[0]):
            indices = args[1] if isinstance(args[1], tuple) else (args[1],)
            if any(map(_makes_indexing_wait, indices)):
                self._sync(name)
            tensors = [each for each in args[2:] if isinstance(each, Tensor)]
        if name in _WAITING:
            self._sync(name)
        strays = [each for each in tensors if not is_on_device(each) and each.dim()]
        if strays and name not in ("_has_compatible_shallow_copy_type", "view_as", "expand_as"):
            raise MixedDevicesError(f"{name} was given tensors on the device and on the CPU.")

    def _move(self, name, args, kwargs):
        source, was_there = args[0], is_on_device(args[0])
        device, dtype, is_async = torch.device("cpu"), None, False
        if name == "to":
            device, dtype, is_async, _ = torch._C._nn._parse_to(*args[1:], **kwargs)
            if args[1:] and is_on_device(args[1]):
                device = DEVICE
        is_there = was_there if device is None else device.type == DEVICE.type
        result = source.to(dtype or source.dtype, copy=is_there != was_there)
        if is_there != was_there and not is_async:
            self._sync(name)
        elif was_there and not is_there:  # The values arrive only once their event is awaited.
            self._in_flight.append((result, result.clone()))
            result.zero_()
        return _mark(result) if is_there else result

    def _sync(self, cause):
        frame = sys._getframe()
        while frame.f_back and not frame.f_globals["__name__"].startswith("models."):
            frame = frame.f_back
        place = frame.f_code.co_qualname
        self.syncs[place] += 1
        if self.planned is not None and place not in self.planned:
            raise UnplannedSyncError(f"{cause} in {place} makes the host wait for the device.")


def is_on_device(value):
    """The mark is on the storage, so views and parameters share it."""
    return isinstance(value, Tensor) and hasattr(value.untyped_storage(), "is_pretend")


def _mark(value):
    if isinstance(value, Tensor):
        value.untyped_storage().is_pretend = True
    return value


def _attribute(func, args):
    result = func(*args)
    if func.__name__ == "__set__" or not is_on_device(args[0]):
        return result
    return _mark(_ATTRIBUTES.get(getattr(func.__self__, "__name__", ""), result))


def _makes_indexing_wait(index):
    """A mask's count must come to the host, and indices on the host must go to the device."""
    if isinstance(index, Tensor):
        return index.dtype == torch.bool or not is_on_device(index)
    return isinstance(index, list)
