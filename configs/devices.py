from typing import Literal, get_args

DeviceType = Literal["cuda", "rocm", "xpu", "mps", "remote", "cpu"]

DEVICE_TYPES: tuple[DeviceType, ...] = get_args(DeviceType)
"""Best first: a job that names no device goes to the first of these with a live worker."""
