import pytest

from tests.support.harness import book_of

pytestmark = pytest.mark.usefixtures("use_kokoro")

FRENCH = "Le vieux pêcheur vendit 21 barques, puis il quitta le port avec sa fille."
ENGLISH = "The old man sold his boats, and then he left the harbour with her."


def gutenberg(language, text):
    start, end = (f"*** {at} OF THE PROJECT GUTENBERG EBOOK A ***" for at in ("START", "END"))
    return f"Title: A\n\nLanguage: {language}\n\n{start}\n\n{text}\n\n{end}\n".encode()


def first_line(service, book, name="a.txt", **fields):
    response = service.post_book(book, name=name, dry_run=True, **fields)
    assert response.status_code == 200, response.text
    return response.json()["chapters"][0]["lines"][0]


@pytest.mark.parametrize(
    ("declared", "text", "fields", "voice"),
    [
        ("French", FRENCH, {}, "ff_siwis"),
        ("English", FRENCH, {"language": "French"}, "ff_siwis"),
        ("French", FRENCH, {"voice": "am_adam"}, "am_adam"),
        ("French", ENGLISH, {}, "af_heart"),
        ("English", ENGLISH, {}, "af_heart"),
        ("Klingon", "Qapla.", {}, "af_heart"),
    ],
)
def test_a_books_language_chooses_its_voice(service, declared, text, fields, voice):
    line = first_line(service, gutenberg(declared, text), model="kokoro", **fields)
    assert line["voice"] == voice
    assert ("vingt et une barques" in line["spoken"]) == (voice == "ff_siwis")


def test_a_rows_language_chooses_its_voice(service):
    book = b"text,language\nHola.,es-MX\n"
    assert first_line(service, book, "a.csv", model="kokoro")["voice"] == "ef_dora"


def test_text_in_another_language_than_its_voice_needs_attention(service):
    job = service.job(service.book(book_of(ENGLISH, FRENCH), language="en"))
    (reason,) = job["attention"]
    assert reason["code"] == "wrong_language"
    assert reason["message"].startswith("Row 3: the text seems to be in French")
    assert service.job(service.book(book_of(FRENCH), language="fr"))["attention"] == []
