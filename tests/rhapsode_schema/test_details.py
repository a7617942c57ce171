import pytest

from rhapsode_schema.details import as_date, as_isbn
from rhapsode_schema.options import BookOptions


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ("2024", "2024"),
        ("2024-3", "2024-03"),
        ("March 2024", "2024-03"),
        ("2024/03/01", "2024-03-01"),
        ("2024-03-01 00:00:00", "2024-03-01"),
        ("2024-03-01T09:30:00Z", "2024-03-01"),
        ("1st August 2024", "2024-08-01"),
        ("Oct. 5, 2024", "2024-10-05"),
        ("25.12.2024", "2024-12-25"),
        ("12/25/2024", "2024-12-25"),
        ("03/03/2024", "2024-03-03"),
    ],
)
def test_a_date_is_read_as_people_write_it(typed, expected):
    assert as_date(typed) == expected


@pytest.mark.parametrize(
    ("read", "typed", "cause"),
    [
        (as_date, "01/02/2024", "may be 2024-01-02 or 2024-02-01"),
        (as_date, "2024-02-30", "not a date"),
        (as_date, "Spring 2024", "not a date"),
        (as_date, "45352", "not a date"),
        (as_date, "1/2/24", "not a date"),
        (as_isbn, "978-0-306-40615-8", "not an ISBN"),
        (as_isbn, "9.78031E+12", "spreadsheet"),
    ],
)
def test_what_is_ambiguous_or_wrong_is_refused_with_its_cause(read, typed, cause):
    with pytest.raises(ValueError, match=cause):
        read(typed)


def test_an_isbn_loses_its_label_and_hyphens():
    assert as_isbn("ISBN-13: 978–0–306–40615–7") == "9780306406157"
    assert as_isbn("0-8044-2957-x") == "080442957X"


@pytest.mark.parametrize(
    "isbn", ["9780306406157.0", "9,780,306,406,157", "9\u00a0780\u00a0306\u00a0406\u00a0157"]
)
def test_details_that_a_spreadsheet_took_for_numbers_are_read_as_they_were_typed(isbn):
    options = BookOptions[str](isbn=isbn, series_number="3.0", date="2024.0")
    assert (options.isbn, options.series_number, options.date) == ("9780306406157", "3", "2024")
