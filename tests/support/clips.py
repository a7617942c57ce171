import base64
import io

import numpy as np
import soundfile

RATE = 16000
RECORDED = (
    "The baker opened her shop before the sun was up. "
    "She carried warm bread to the window, and a boy stopped outside to look."
)


def babble(seconds, pitch=300, level=0.2, rate=RATE):
    """Rises and falls as syllables do, and never stops."""
    clock = np.arange(round(seconds * rate)) / rate
    syllables = 0.6 + 0.4 * np.cos(2 * np.pi * 3 * clock)
    return (level * syllables * np.cos(2 * np.pi * pitch * clock)).astype(np.float32)


def silence(seconds):
    return np.zeros(round(seconds * RATE), np.float32)


def hiss(seconds, level=0.05):
    return level * np.random.default_rng(0).standard_normal(round(seconds * RATE), np.float32)


def wav_of(*pieces, rate=RATE):
    file = io.BytesIO()
    soundfile.write(file, np.concatenate(pieces), rate, "FLOAT", format="WAV")
    return file.getvalue()


def data_uri(content):
    return "data:audio/wav;base64," + base64.b64encode(content).decode()
