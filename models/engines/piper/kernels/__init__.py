"""Convolution in machine code that is made for the processor at hand."""
