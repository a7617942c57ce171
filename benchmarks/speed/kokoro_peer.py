"""kokoro-onnx on every core: python kokoro_peer.py RUNTIME MODEL VOICES VOICE TEXT WAV

The runtime is onnxruntime or openvino. Each core takes a line of its own, the longest first, so
that no core waits for another.
"""

import os
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import onnxruntime
import soundfile
from kokoro_onnx import Kokoro


class OpenVinoSession:
    """Offers what kokoro-onnx uses of an ONNX Runtime session."""

    def __init__(self, path: str) -> None:
        sys.modules["openvino_telemetry"] = None  # OpenVINO then reports nothing to its makers.
        import openvino

        options = {"NUM_STREAMS": os.cpu_count(), "INFERENCE_PRECISION_HINT": "f32"}
        self._model_path, self._model = path, openvino.Core().compile_model(path, "CPU", options)

    def get_inputs(self) -> list[SimpleNamespace]:
        types = {"i64": "tensor(int64)", "f32": "tensor(float)"}
        return [
            SimpleNamespace(name=each.any_name, type=types[each.element_type.get_type_name()])
            for each in self._model.inputs
        ]

    def get_outputs(self) -> list[SimpleNamespace]:
        return [SimpleNamespace(name=each.any_name) for each in self._model.outputs]

    def get_modelmeta(self) -> SimpleNamespace:
        return SimpleNamespace(custom_metadata_map={})

    def run(self, _outputs: None, inputs: dict) -> list:
        return list(self._model.create_infer_request().infer(inputs).values())


def onnxruntime_session(path: str) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(path, options)


runtime, model, voices, voice, text, wav = sys.argv[1:]
session = {"onnxruntime": onnxruntime_session, "openvino": OpenVinoSession}[runtime](model)
kokoro = Kokoro.from_session(session, voices)
lines = Path(text).read_text(encoding="utf-8").splitlines()
with ThreadPoolExecutor(os.cpu_count()) as cores:
    spoken = {
        number: cores.submit(kokoro.create, line, voice=voice, lang="en-us")
        for number, line in sorted(enumerate(lines), key=lambda each: -len(each[1]))
    }
with soundfile.SoundFile(wav, "w", samplerate=24_000, channels=1) as file:
    for number in range(len(lines)):
        file.write(spoken[number].result()[0])
