"""kokoro-onnx as its own examples use it: python kokoro_peer.py MODEL VOICES VOICE TEXT WAV"""

import sys
from pathlib import Path

import soundfile
from kokoro_onnx import Kokoro

model, voices, voice, text, wav = sys.argv[1:]
kokoro = Kokoro(model, voices)
with soundfile.SoundFile(wav, "w", samplerate=24_000, channels=1) as file:
    for line in Path(text).read_text(encoding="utf-8").splitlines():
        file.write(kokoro.create(line, voice=voice, lang="en-us")[0])
