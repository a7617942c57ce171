"""This package is the network that Piper's voices share, in NumPy, on any convolution.

Signals are [time, channel]. A voice's graph also multiplies by masks, which are all ones for a
single text. A field named `speakers` has a row of biases for each speaker.
"""
