"""Checks the lexicons that an owner stores by name, and loads them for a job."""

import csv
import io
from collections.abc import Collection, Sequence
from contextlib import suppress

from books.context import Context
from books.errors import InvalidRequestError
from books.lexicons import MAX_LEXICONS, read_lexicon
from configs.limits import MAX_LEXICON_ENTRIES
from models.text.lexicon import Lexicon, Pronunciation
from models.text.script import Diagnostics
from store.errors import NotFoundError
from store.projects.lexicons import StoredLexicon, change_entries, get_lexicon, put_lexicon
from store.projects.records import Fields

_COLUMNS = ("word", "respelling", "ipa", "language")


def stored_lexicon_names(names: str | None) -> list[str]:
    return [name.strip() for name in (names or "").split(",") if name.strip()]


def load_stored_lexicons(context: Context, owner: str, names: str | None) -> Lexicon:
    """Merge the lexicons in a list with commas. Where two say a word, the later wins."""
    listed = stored_lexicon_names(names)
    if len(listed) > MAX_LEXICONS:
        raise InvalidRequestError(
            f"There are more than {MAX_LEXICONS} stored lexicons. Join some.",
            param="stored_lexicon",
        )
    merged = Lexicon()
    for name in listed:
        try:
            entries = get_lexicon(context.db, owner, name).entries
        except NotFoundError as error:
            raise InvalidRequestError(
                str(error), param="stored_lexicon", code=error.code
            ) from error
        merged = merged.overridden_by(_lexicon_of(entries))
    return merged


def store_lexicon(
    context: Context, owner: str, name: str, content: bytes, diagnostics: Diagnostics
) -> StoredLexicon:
    entries = [vars(entry) for entry in read_lexicon(content, diagnostics)]
    with suppress(NotFoundError):
        if not entries and get_lexicon(context.db, owner, name).entry_count:
            raise InvalidRequestError(
                "The file has no entries, so the stored lexicon was left as it is. Check the file, "
                "or delete the lexicon.",
                param="file",
                code="invalid_lexicon",
            )
    return put_lexicon(context.db, owner, name, entries)


def change_lexicon(
    context: Context,
    owner: str,
    name: str,
    added: Sequence[Fields],
    removed: Collection[str],
    diagnostics: Diagnostics,
) -> StoredLexicon:
    """Change only these words, so that two people's changes to other words both stay."""
    later = read_lexicon(as_csv(added), diagnostics) if added else Lexicon()

    def change(entries: list[Fields]) -> list[Fields]:
        kept = _lexicon_of([entry for entry in entries if entry["word"] not in removed])
        changed = [vars(entry) for entry in kept.overridden_by(later)]
        if len(changed) > MAX_LEXICON_ENTRIES:
            raise InvalidRequestError(
                f"The lexicon would have more than {MAX_LEXICON_ENTRIES:,} entries. Start another.",
                param="entries",
                code="limit_exceeded",
            )
        return changed

    return change_entries(context.db, owner, name, change)


def _lexicon_of(entries: Sequence[Fields]) -> Lexicon:
    return Lexicon(Pronunciation(**entry) for entry in entries)


def as_csv(entries: Sequence[Fields]) -> bytes:
    """Entries are checked as a file's are."""
    text = io.StringIO()
    writer = csv.DictWriter(text, _COLUMNS)
    writer.writeheader()
    writer.writerows(entries)
    return text.getvalue().encode("utf-8-sig")
