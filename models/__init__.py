"""Text in, sound out. Nothing here knows of jobs, queues, HTTP or the database."""

import os

# ONNX Runtime and the Hugging Face client report to their makers by default. They read these
# variables once, when they load, and every module that loads them is in this package.
os.environ.update(ORT_DISABLE_TELEMETRY="1", HF_HUB_DISABLE_TELEMETRY="1")
