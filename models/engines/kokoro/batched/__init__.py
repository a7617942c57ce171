"""This package runs Kokoro on padded batches, for accelerators. It imports only torch and NumPy."""
