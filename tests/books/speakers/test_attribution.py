from dataclasses import replace

from books.speakers.attribution import attribute_speakers
from books.speakers.lines import guess_speakers, guess_where_needed, split_speech
from books.speakers.schema import Character, is_narration
from models.text.script import Chapter, Diagnostics, Line
from tests.support.commands import ROOT

STORY = (ROOT / "examples/the-last-tram.md").read_text(encoding="utf-8").split("\n\n")[1:]
STORY_SPEAKERS = "NNOONONNONPPNPNNOFNFNFFPPOO"


def attributed(paragraphs, known=()):
    chapters = split_speech([Chapter("", list(map(Line, paragraphs)))], "en", Diagnostics())
    return guess_speakers(chapters, "en", known, attribute_speakers)


def speech(book):
    return [line for line in book.lines if not is_narration(line)]


def test_the_example_story_is_attributed_by_tags_pronouns_and_turns():
    book = attributed(STORY)
    assert "".join(line.speaker.split()[-1][0] for line in speech(book)) == STORY_SPEAKERS
    assert {each.name: each.gender for each in book.characters} == {
        "Nora": "female", "Mr. Okafor": "male", "Mrs. Pemberton": "female", "Felix": "male",
    }  # fmt: skip


def test_aliases_are_merged_and_relatives_are_not():
    book = attributed(
        [
            "Elizabeth Marsh came in from the garden with her sister, Jane Marsh.",
            "“Where have you been, Lizzy?” asked Mrs. Marsh.",
            "“In the garden,” said Elizabeth.",
            "“You are wet through, Lizzy,” said Mrs. Marsh.",
            "“It is only dew,” said Elizabeth.",
            "“Let her be,” said Mr. Marsh.",
            "“I am wet too,” said Jane.",
        ]
    )
    names = {frozenset((each.name, *each.aliases)) for each in book.characters}
    assert names == {
        frozenset(("Elizabeth Marsh", "Elizabeth", "Lizzy")),
        frozenset(("Jane Marsh", "Jane")),
        frozenset(("Mrs. Marsh",)),
        frozenset(("Mr. Marsh",)),
    }


def test_a_first_person_narrator_is_named_by_what_others_call_them():
    book = attributed(
        [
            "I found Mrs. Dunn in the shop.",
            "“You are late, Peter,” said Mrs. Dunn.",
            "“The bridge was up,” I said.",
            "“It is always up, Peter.”",
            "“Then I am always late.”",
        ]
    )
    assert [line.speaker for line in speech(book)] == ["Mrs. Dunn", "Peter"] * 2
    assert [each.name for each in book.characters if each.is_narrator] == ["Peter"]


def test_a_cast_file_gives_the_names():
    book = attributed(STORY, [Character("The driver", ("Mr. Okafor",)), Character("Absent")])
    assert [line.speaker for line in speech(book)][2] == "The driver"


def test_a_speaker_that_a_person_sets_wins_and_settles_the_lines_around_it():
    turns = ["“Is it far?”", "“A mile.”", "“Uphill?”", "“All the way.”", "“Then we rest.”"]
    book = attributed(["Ann and Mary walked on. Ann was tired, and so was Mary.", *turns])
    for first, second in (("Ann", "Mary"), ("Mary", "Ann")):
        lines = list(book.lines)
        lines[2] = replace(lines[2], speaker=second, confidence=None)
        lines[3] = replace(lines[3], speaker=first, confidence=None)
        again = speech(guess_where_needed([Chapter("", lines)], "en", [], attribute_speakers))
        assert [line.speaker for line in again] == [first, second, first, second, first]
        assert again[3].confidence > speech(book)[3].confidence
