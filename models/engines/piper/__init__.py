"""Piper's voices: on kernels of our own where there are any, else on ONNX Runtime alone."""

from models.engines.piper.engine import PiperEngine

__all__ = ["PiperEngine"]
