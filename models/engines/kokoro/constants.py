"""Holds the numbers of Kokoro's design that both of its engines need. It imports no torch."""

NORM_EPSILON = 1e-5
SNAKE_DILATIONS = (1, 3, 5)
CURVE_SAMPLES = 300  # Pitch and energy have a point every so many samples, which is twice a frame.
VOICED_HERTZ = 10
SINE_AMPLITUDE, VOICED_NOISE, UNVOICED_NOISE = 0.1, 0.003, 0.1 / 3
FFT_SIZE, FFT_HOP = 20, 5
