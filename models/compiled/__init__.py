"""What tuned engines share: machine code made at run time, and a cache for what is slow to make.

Nothing here imports torch. Only `notation`, `compiling` and `transforms` need llvmlite.
"""
