"""A field that is added later changes a key only when it is used."""

from dataclasses import dataclass, field

from models.audio.formats import Delivery
from models.utterance import Manner, Utterance, take_key

# As the first release computed it.
RELEASED_TAKE_KEY = "447949ebdab5c0a5a2322123edfb99ef43d58bd75322e13f8896a46887661eb6"


@dataclass(frozen=True)
class LaterManner(Manner):
    breathiness: float = 0.5
    stressed: list[int] = field(default_factory=list)


@dataclass(frozen=True)
class LaterDelivery(Delivery):
    bit_rate: int | None = None


def key_of(manner):
    return take_key("local", "piper", Utterance("Hello.", manner))


def test_a_take_keeps_its_key_until_a_new_field_is_used():
    assert key_of(Manner("1", "voice")) == key_of(LaterManner("1", "voice")) == RELEASED_TAKE_KEY
    used = [LaterManner("1", "voice", breathiness=0), LaterManner("1", "voice", stressed=[0])]
    assert len({RELEASED_TAKE_KEY, *map(key_of, used)}) == 3


def test_a_file_keeps_its_key_until_a_new_field_is_used():
    assert LaterDelivery("mp3").as_json() == Delivery("mp3").as_json()
    assert LaterDelivery("mp3", bit_rate=0).as_json() == Delivery("mp3").as_json() | {"bit_rate": 0}
