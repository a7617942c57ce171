# Tests import Piper and transformers directly, so telemetry has to be off before any of them runs.
import models  # noqa: F401
