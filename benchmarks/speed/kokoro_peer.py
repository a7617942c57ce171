"""kokoro-onnx on every core: python kokoro_peer.py MODEL VOICES VOICE TEXT WAV

Each core takes a line of its own, the longest first, so that no core waits for another.
"""

import os
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import onnxruntime
import soundfile
from kokoro_onnx import Kokoro

model, voices, voice, text, wav = sys.argv[1:]
options = onnxruntime.SessionOptions()
options.intra_op_num_threads = 1
kokoro = Kokoro.from_session(onnxruntime.InferenceSession(model, options), voices)
lines = Path(text).read_text(encoding="utf-8").splitlines()
with ThreadPoolExecutor(os.cpu_count()) as cores:
    spoken = {
        number: cores.submit(kokoro.create, line, voice=voice, lang="en-us")
        for number, line in sorted(enumerate(lines), key=lambda each: -len(each[1]))
    }
with soundfile.SoundFile(wav, "w", samplerate=24_000, channels=1) as file:
    for number in range(len(lines)):
        file.write(spoken[number].result()[0])
