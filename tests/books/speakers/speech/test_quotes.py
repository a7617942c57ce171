import pytest

from books.speakers.speech.quotes import find_speech


def marked(text, language):
    """Return the paragraphs with their speech in braces."""
    paragraphs, result = text.split("\n"), []
    for paragraph, quotes in zip(paragraphs, find_speech(paragraphs, language), strict=True):
        for quote in reversed(quotes):
            speech = paragraph[quote.start : quote.end]
            inner = speech.rstrip()
            rest = speech[len(inner) :] + paragraph[quote.end :]
            paragraph = f"{paragraph[: quote.start]}{{{inner}}}{rest}"
        result.append(paragraph)
    return "\n".join(result)


@pytest.mark.parametrize(
    ("language", "expected"),
    [
        ("en", "{“Come in,”} said Ann, {“and shut the door.”}"),
        ("en", '{"Who is it?"} she asked. Nobody answered.'),
        ("en", "{‘I don’t know the boys’ names,’} he said. The girls’ coats were wet."),
        ("en", "{'Give 'em the key,'} said Tom. 'Twas late."),
        ("en", "{“She said ‘never’ and left,”} said Tom."),
        ("en", "{“She said “never” and left,”} said Tom."),
        ("en", "His so-called “friends” had read “Bleak House” twice."),
        ("en", 'The shelf was 6" wide, and Tom’s was 8" wide.'),
        ("en", "{“It began in May.}\n{“It ended in June,”} said Ann."),
        ("en", "{—Come up here,} he said.\n{—I will not.}"),
        ("en", '{“Wait <break time="1s"/> here,”} he said.'),
        ("de", "{„Komm herein“}, sagte Anna, {„und mach die Tür zu.“}"),
        ("de", "{»Wer ist da?«} fragte sie. Niemand antwortete."),
        ("de", "{‚Wer ist da?‘} fragte sie."),
        ("fr", "{« Entrez »}, dit Anne. Personne n’entra."),
        ("fr", "{— Viens,} dit-elle, {il est tard.}"),
        ("es", "{—Ven} —dijo Ana—. {Es tarde.}"),
        ("it", "{«Vieni qui»}, disse Anna. L’uomo non si mosse."),
        ("pt", "{— Vem cá} — disse Ana. — {Já é tarde.}"),
    ],
)
def test_speech_is_told_from_narration(language, expected):
    assert marked(expected.replace("{", "").replace("}", ""), language) == expected


def test_a_speech_that_runs_over_paragraphs_is_known_to_continue():
    found = find_speech(["“It began in May.", "“It ended in June.”", "“Did it?”"], "en")
    assert [quotes[0].continues for quotes in found] == [False, True, False]
