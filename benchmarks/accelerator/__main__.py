"""Prints Kokoro's parity with the CPU, its speed by batch size and precision, and its memory.

It needs only torch, NumPy and this checkout, and never uses the network. Where Rhapsode is
installed and has pulled its models, it uses the real weights, and also measures Whisper.
"""

import argparse
import gc
import os
import time
from collections.abc import Iterator, Sequence
from functools import partial

import torch

from benchmarks.accelerator import kokoro
from benchmarks.accelerator.inputs import Model, Sentence, load_model, sentences
from benchmarks.accelerator.kokoro import Say, Speed
from models.engines.kokoro.batched.layers import PaddedLayers
from models.engines.kokoro.batched.pipeline import BatchPipeline, fastest_padded_layers

COMPARED_SENTENCES, SENTENCES_PER_PLACE = 4, 16
LIMIT_SECONDS = 240
SECONDS_PER_CHARACTER = 0.07


def paths(model: Model, device: torch.device) -> Iterator[tuple[str, Say, Say]]:
    """Yield each way to run a batch, the one that a worker would choose first."""
    weights = model.weights
    if device.type != "cpu":
        fastest = partial(fastest_padded_layers, weights, device)
        yield _named(model, fastest(torch.float16), "float16")
        if device.type == "cuda":
            yield _named(model, fastest(torch.float16), "float16", use_graphs=False)
            yield _named(model, PaddedLayers(weights, device, torch.float16), "float16")
            if torch.cuda.is_bf16_supported(including_emulation=False):
                yield _named(model, fastest(torch.bfloat16), "bfloat16")
    yield _named(model, PaddedLayers(weights, device, torch.float32), "float32")


def _named(model: Model, layers: PaddedLayers, dtype: str, **options: bool) -> tuple[str, Say, Say]:
    """Return the path's name, the path as a worker runs it, and the same with the CPU's noise."""
    pipeline = BatchPipeline(layers, has_cpus_noise=dtype == "float32", **options)
    comparable = BatchPipeline(layers, has_cpus_noise=True, **options)
    name = f"{dtype}, {layers.path}{', graphs' * pipeline.has_graphs}"
    return name, kokoro.batched(model, pipeline), kokoro.batched(model, comparable)


def measure(say: Say, texts: Sequence[Sentence], size: int) -> Speed:
    return kokoro.speed_of(partial(kokoro.speak_all, say, texts, size))


def peak_memory(device: torch.device) -> str:
    """Describe the most that torch has held since the last call."""
    if device.type not in ("cuda", "xpu"):
        return ""
    module = torch.get_device_module(device)
    peak = module.max_memory_reserved(device)
    module.reset_peak_memory_stats(device)
    return f", peak {peak / 2**30:.1f} GiB"


def release_memory(device: torch.device) -> None:
    gc.collect()
    if device.type != "cpu":
        torch.get_device_module(device).empty_cache()
    peak_memory(device)


def report(model: Model, device: torch.device, sizes: list[int], texts: list[Sentence]) -> None:
    deadline = time.monotonic() + LIMIT_SECONDS
    compared = sorted(texts[:COMPARED_SENTENCES], key=lambda sentence: -len(sentence.text))
    on_cpu = partial(kokoro.one_at_a_time, model, torch.device("cpu"))
    expected = on_cpu()(compared)
    print(f"For scale, another seed on the CPU: {kokoro.parity(on_cpu(1)(compared), expected)}.")
    torch.set_num_threads(1)  # A worker has one.
    say = kokoro.one_at_a_time(model, device)
    print(f"\nOne at a time, float32: {kokoro.parity(say(compared), expected)}.")
    single = measure(say, texts[:SENTENCES_PER_PLACE], 1)
    print(f"  {single.warm:.0f} times real time, or {single.cold:.0f} on lengths that are new")
    for name, say, comparable in paths(model, device):
        release_memory(device)
        print(f"\nBatched, {name}: {kokoro.parity(comparable(compared), expected)}.")
        pace = single.warm
        for size in sizes:
            some = texts[: SENTENCES_PER_PLACE * size]
            seconds = 3 * SECONDS_PER_CHARACTER * sum(len(each.text) for each in some) / pace
            if time.monotonic() + seconds > deadline:
                print(f"  {size:3d} at once: left out, to finish within five minutes")
                continue
            speed = measure(say, some, size)
            pace = speed.warm
            print(
                f"  {size:3d} at once: {speed.warm:5.0f} times real time ({speed.cold:.0f} on the "
                f"first pass), {speed.warm / single.warm:.1f} times one at a time"
                f"{peak_memory(device)}",
                flush=True,
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", help="such as cuda:1 or cpu; by default, the first accelerator")
    parser.add_argument("--batch-sizes", type=int, nargs="+", default=[1, 8, 32, 64, 128])
    parser.add_argument("--sentences", type=int, default=512)
    args = parser.parse_args()
    os.environ["HF_HUB_OFFLINE"] = "1"
    found = args.device or torch.accelerator.current_accelerator(check_available=True)
    if found is None:
        parser.error(
            "torch sees no accelerator. Install its build for yours, or give --device cpu."
        )
    device = torch.device(found)
    has_name = device.type in ("cuda", "xpu")
    name = torch.get_device_module(device).get_device_name(device) if has_name else device.type
    model, texts = load_model(), sentences(args.sentences)
    print(f"{name}, torch {torch.__version__}, {os.cpu_count()} cores", model.description, sep="\n")
    with torch.no_grad():
        report(model, device, args.batch_sizes, texts)
    release_memory(device)
    print()
    if not model.is_real:
        print("The phonemiser and Whisper are measured only beside the real weights.")
        return
    try:
        from benchmarks.accelerator.installed import measure_installed
    except ImportError as error:
        print(f"The phonemiser and Whisper are not measured: {error.name} is not installed.")
        return
    for line in measure_installed(texts, str(device)):
        print(line, flush=True)


if __name__ == "__main__":
    main()
