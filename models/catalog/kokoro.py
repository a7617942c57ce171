import copy
import re
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from math import lcm
from typing import Literal, Self

from configs.settings import EngineSettings, ExistingFolder, Section
from models.catalog import kokoro_files
from models.catalog.entry import About, Cloning, Entry, Voice, similar_names
from models.catalog.kokoro_packs import LANGUAGES, STOCK_PACKS, nearest_language
from models.errors import RefusedError
from models.extras import are_installed
from models.hub import Report
from models.keys import digest
from models.text.languages import espeak_voice_for

SAMPLE_RATE = 24_000
FRAME_SAMPLES = 600  # Durations are counted in these frames.
MAX_BLENDED = 8
TORCH_MODULES = ("torch", "torchaudio", "transformers", "safetensors")
ACCELERATOR_MEMORY_MB = 3000  # This holds the weights, and either a small batch or a fitting.
_PART = re.compile(r"\s*(\w+)\s*(?:\(\s*([0-9]{1,12}(?:\.[0-9]{1,4})?|\.[0-9]{1,4})\s*\)\s*)?")


class KokoroOptions(Section, frozen=True):
    default_voice: str
    voices_dir: ExistingFolder | None
    dtype: Literal["auto", "float32", "float16", "bfloat16"] = "auto"


class KokoroParams(Section, frozen=True):
    effort: Literal["best", "quick"] = "best"


@dataclass(frozen=True)
class Blend:
    """Holds voices by share, with the largest first and equals in alphabetical order."""

    shares: dict[str, Fraction]

    @property
    def name(self) -> str:
        whole = lcm(*(share.denominator for share in self.shares.values()))
        weights = {name: share * whole for name, share in self.shares.items()}
        return "+".join(name if n == 1 else f"{name}({n})" for name, n in weights.items())

    @property
    def language(self) -> str:
        return LANGUAGES[next(iter(self.shares))[0]]


class KokoroEntry(Entry[KokoroOptions]):
    """A voice is NAME, or a blend such as af_bella+af_sky or af_bella(2)+af_sky."""

    engine = "models.engines.kokoro.engine:KokoroEngine"
    revision = "4"
    # The model rushes through longer inputs, and its memory grows with their length.
    max_characters = 300
    devices = ("cuda", "rocm", "xpu", "mps", "cpu")
    needs: tuple[str, ...] = TORCH_MODULES
    cloning = Cloning(
        sample_rate=SAMPLE_RATE,
        hop=FRAME_SAMPLES,
        min_seconds=3,
        max_seconds=30,
        encoder_revision="5",
        earlier_revisions=("4",),
        languages=tuple(LANGUAGES.values()),
        params=("effort",),
        is_slow=True,
        advised_seconds=5,
        advised_range_db=27,
    )
    about = About(
        modes=("presets", "blends", "cloning"),
        languages=cloning.languages,
        sample_rate=SAMPLE_RATE,
        licence="Apache-2.0",
        commercial_use=True,
        run_with_real_weights=("cpu",),
    )
    speaks_in_parallel = True
    batches_across_voices = True
    overlaps_batches = True
    takes_phonemes = True
    Options = KokoroOptions
    Params = KokoroParams

    def __init__(self, name: str, settings: EngineSettings, options: KokoroOptions) -> None:
        super().__init__(name, settings, options)
        self._has_torch = are_installed(TORCH_MODULES)
        if not self._has_torch:
            # The two engines differ only by rounding, so they share a revision and their takes.
            self.engine = "models.engines.kokoro.without_torch.engine:OnnxKokoroEngine"
            self.needs = ("onnxruntime",)

    @property
    def can_clone(self) -> bool:
        return self._has_torch

    def runs_on(self, device_type: str) -> bool:
        return super().runs_on(device_type) and (self._has_torch or device_type == "cpu")

    def on(self, device_type: str) -> Self:
        """On a CPU it is not a large model, so that workers that only run Piper never load it."""
        entry = copy.copy(super().on(device_type))
        entry.memory_mb = 0 if device_type == "cpu" else ACCELERATOR_MEMORY_MB
        # torch crashes the process if two threads use Apple's GPU at once.
        entry.overlaps_batches = device_type != "mps"
        return entry

    @property
    def default_voice(self) -> str:
        return self.options.default_voice

    @cached_property
    def packs(self) -> kokoro_files.Packs:
        return kokoro_files.Packs(self.options.voices_dir)

    def find_voice(self, name: str) -> Voice | None:
        blend = self.find_blend(name)
        if blend is None:
            return None
        parts = [(self.packs.hash_of(pack), str(share)) for pack, share in blend.shares.items()]
        fingerprint = digest([kokoro_files.COMMIT, blend.language, parts])
        return Voice(blend.name, fingerprint, blend.language)

    def find_blend(self, name: str) -> Blend | None:
        known = self.packs.names()
        parts = name.lower().split("+")
        is_ours = any(word in known for word in re.findall(r"\w+", name.lower()))
        if not is_ours or (
            len(parts) == 1 and "(" not in name and name.strip().lower() not in known
        ):
            return None
        if len(parts) > MAX_BLENDED:
            raise RefusedError(voice=f"A blend has {len(parts)} voices. Use {MAX_BLENDED} at most.")
        weights: dict[str, Fraction] = {}
        for part in parts:
            match = _PART.fullmatch(part)
            if match is None or not (weight := Fraction(match[2] or 1)):
                raise RefusedError(
                    voice=f"Cannot read {part.strip()!r} in the blend {name!r}. Join voices with "
                    "'+', each with an optional weight above zero, as in af_bella(2)+af_sky."
                )
            if match[1] not in known:
                raise RefusedError(
                    voice=f"There is no voice {match[1]!r} to blend. {self.advise(match[1])}"
                )
            weights[match[1]] = weights.get(match[1], 0) + weight
        order = sorted(weights, key=lambda pack: (-weights[pack], pack))
        return Blend({pack: weights[pack] / sum(weights.values()) for pack in order})

    def espeak_voice(self, voice: str, language: str | None, *, exactly: bool = False) -> str:
        return espeak_voice_for(nearest_language(language or "en") or "en")

    def stock_voices(self) -> list[Voice]:
        return [voice for name in self.packs.names() if (voice := self.find_voice(name))]

    def pull(self, voices: Sequence[str], report: Report) -> None:
        for name in (kokoro_files.VOCABULARY, kokoro_files.WEIGHTS):
            kokoro_files.model_file(name, report)
        for name in STOCK_PACKS:  # Cloning starts from all of them.
            self.packs.read_stock(name, report)
        if self.can_clone:
            kokoro_files.aligner_folder(report)

    def advise(self, unknown_voice: str) -> str:
        names, wanted = self.packs.names(), unknown_voice[:100].lower()
        close = [name for name in names if name[3:] == wanted]
        close = close or similar_names(wanted, names, 70)
        guess = f"Did you mean {' or '.join(close)}? " if close else ""
        return (
            f"{guess}Kokoro's voices are named like {self.default_voice}; "
            "`rhapsode voices` lists them."
        )
