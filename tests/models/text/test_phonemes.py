import json
import os
import subprocess
import sys

import pytest

from models.text.espeak import ipa_clauses, phonemise_with_ipa
from models.text.phonemes import PiperPhonemiser


@pytest.fixture(scope="module")
def phonemiser(piper_files):
    return PiperPhonemiser(json.loads(piper_files[1].read_bytes()))


def test_ipa_takes_the_place_of_a_word_and_leaves_its_neighbours_as_they_were(phonemiser):
    marked = phonemiser.id_runs("Ask a [Xq](/kɐˈset/), then the [Zv](/ˈrʌnɪŋ/).")
    assert marked == phonemiser.id_runs("Ask a cassette, then the running.")


def test_a_capital_a_within_a_sentence_is_the_letter(phonemiser):
    assert phonemiser.id_runs("A plan A failed.") == phonemiser.id_runs("A plan [x](/ˈeɪ/) failed.")
    assert phonemiser.id_runs("A plan A failed.") != phonemiser.id_runs("A plan a failed.")


def test_an_ellipsis_or_a_dash_gets_a_commas_pause(phonemiser):
    assert phonemiser.id_runs("Well… no—wait…") == phonemiser.id_runs("Well, no, wait.")


@pytest.mark.parametrize("voice", ["en", "de", "fr", "es", "it", "pt-br", "hi"])
def test_ipa_is_spliced_in_every_language(voice):
    def phonemise(text):
        return list(" ".join(ipa for ipa, _ in ipa_clauses(text, voice)))

    words = "".join(phonemise_with_ipa("7 [a](/ʒuʒu/) 8", phonemise, voice)).split()
    assert (len(words), words[1]) == (3, "ʒuʒu")


@pytest.mark.parametrize("order", ["ours, pipers", "pipers, ours"])
def test_espeak_survives_being_started_by_both_engines_in_different_threads(order):
    script = f"""
from concurrent.futures import ThreadPoolExecutor
from piper.phonemize_espeak import EspeakPhonemizer
from models.text.espeak import ipa_of
ours = lambda: ipa_of("No", "en")
pipers = lambda: "".join(EspeakPhonemizer().phonemize("en", "No")[0])
first, second = {order}
assert first() == ThreadPoolExecutor().submit(second).result() == "nˈəʊ"
"""
    overwriting_freed_memory = os.environ | {"MALLOC_PERTURB_": "77"}
    subprocess.run([sys.executable, "-c", script], env=overwriting_freed_memory, check=True)
