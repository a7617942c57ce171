from itertools import pairwise

from books.speakers.casting import Casting, VoicePool
from books.speakers.lines import Dramatised
from books.speakers.schema import Character
from models.text.script import Chapter, Line

POOL = VoicePool([f"f{n}" for n in range(8)], [f"m{n}" for n in range(7)], ["neutral"])


def cast(scenes, characters, narrator=None, previous=None):
    chapters = [Chapter("", [Line("Hi.", speaker=name) for name in scene]) for scene in scenes]
    book = Dramatised(chapters, characters)
    return Casting(book, POOL, narrator, previous or {}, casts_narrator=narrator is None)


def voices(casting):
    return {name: each.voice for name, each in casting.characters.items()}


def test_main_characters_have_their_own_voices_and_minor_ones_who_meet_differ():
    minor = [f"Man {letter}" for letter in "ABCDEFGHIJKL"]
    scenes = [["Ann", "Tom", "Joe"] * 20, *pairwise(minor)]
    people = [Character("Ann", gender="female"), *map(Character, ["Tom", "Joe", *minor])]
    chosen = voices(cast(scenes, people))
    assert [chosen[name] for name in ("Narrator", "Unknown", "Ann")] == ["f0", "neutral", "f1"]
    assert {chosen["Tom"], chosen["Joe"]} == {"m0", "m1"}
    assert {chosen[name] for name in minor} == {"m2", "m3", "m4", "m5", "m6"}
    assert all(chosen[one] != chosen[other] for one, other in pairwise(minor))
    assert voices(cast(scenes, people[::-1])) == chosen


def test_voices_that_a_person_set_are_kept_and_not_given_to_others():
    series = [Character("Ann", voice="f2"), Character("Absent", voice="f1")]
    chosen = voices(cast([["Ann", "Eva"]], [*series, Character("Eva")], narrator="f0"))
    assert (chosen["Narrator"], chosen["Ann"], chosen["Eva"]) == (None, "f2", "f3")


def test_voices_that_were_cast_before_stay_unless_a_person_takes_them():
    people = [Character("Ann"), Character("Eva"), Character("Mary", voice="f5")]
    chosen = voices(cast([["Ann", "Eva", "Mary"]], people, previous={"Ann": "f4", "Eva": "f5"}))
    assert (chosen["Ann"], chosen["Eva"], chosen["Mary"]) == ("f4", "f1", "f5")


def test_whoever_tells_the_story_speaks_in_the_narrators_voice():
    people = [Character("Tom", gender="male", is_narrator=True), Character("Joe")]
    chosen = voices(cast([["Tom", "Joe"]], people))
    assert (chosen["Narrator"], chosen["Tom"], chosen["Joe"]) == ("m0", "m0", "m1")


def test_only_a_doubtful_guess_gets_the_neutral_voice():
    casting = cast([["Ann", "Tom"]], [Character("Ann", ("Annie",), speed=1.1), Character("Tom")])

    def directed(**fields):
        line = casting.direct(Line("Hi.", **fields), job_speed=2)
        return line.voice, line.speed

    assert directed(speaker="Ann", guess="Ann", confidence=0.95) == ("f1", 2.2)
    assert directed(speaker="Ann", guess="Ann", confidence=0.4) == ("neutral", None)
    assert directed(speaker="ANNIE", guess="Tom", confidence=0.4) == ("f1", 2.2)
    assert directed(speaker="Ann", voice="own", speed=1) == ("own", 1)
