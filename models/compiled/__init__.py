"""This package compiles kernels at run time, and caches what is slow to make.

Nothing here imports torch. Only the modules that generate code need llvmlite.
"""
