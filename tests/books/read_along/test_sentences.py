from books.read_along.sentences import sentences_of


def test_a_page_shows_neither_typed_readings_nor_the_marks_of_italics():
    segment = {"chapter": 0, "row": 2, "source": "She [read](/ɹɛd/) it _twice_, not *once*."}
    assert [each.text for each in sentences_of([segment])] == ["She read it twice, not once."]
