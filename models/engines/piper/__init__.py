"""Piper's voices run on our own kernels where there are any, or else on ONNX Runtime."""

from models.engines.piper.engine import PiperEngine

__all__ = ["PiperEngine"]
