import pytest

from tests.fuzzing.samples import samples
from tests.fuzzing.targets import case, is_accepted

CASES = 12


@pytest.mark.parametrize("kind", samples())
def test_damaged_input_is_read_or_refused_in_our_own_words(kind):
    assert any(is_accepted(kind, *sound) for sound in samples()[kind].items())
    for seed in range(CASES):
        is_accepted(kind, *case(kind, seed))
