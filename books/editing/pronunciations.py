"""Fixes how a word is said, in a project's own lexicon or in a stored one."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from books.context import Context
from books.editing.planning import plan_or_explain
from books.editing.script import Excerpt
from books.editing.text import without_fixed_words
from books.errors import InvalidRequestError
from books.lexicons import read_lexicon
from books.projects.options import with_projects_options
from books.projects.revising import change_options
from books.spec import BookSpec
from books.stored_lexicons import as_csv, change_lexicon, stored_lexicon_names
from books.uploads import StoredFile, Uploads
from models.text.heteronyms.readings import readings_of
from models.text.lexicon import Lexicon, Pronunciation
from models.text.script import Diagnostics
from rhapsode_schema.editing import PronunciationChange, PronunciationChanged, Word, WordFix
from rhapsode_schema.responses import WordReading
from store.database import Database
from store.errors import NotFoundError
from store.projects.lexicons import get_lexicon, put_lexicon
from store.projects.lines import all_lines
from store.projects.projects import get_project
from store.projects.records import Project

# The book's own entries are the last item of its option `lexicon`, as CSV that begins so.
_HEADER = as_csv([]).decode("utf-8-sig")


def describe_word(
    context: Context, owner: str, uploads: Uploads, excerpt: Excerpt, word: str
) -> Word:
    """The excerpt's line tells which accent the readings are to have."""
    opened = excerpt.opened
    readings = []
    [plan] = plan_or_explain(context, opened, uploads, excerpt.chapter, excerpt.lines)
    if plan.planned is not None:
        casting = plan.planned.narration.casting
        accent = casting.entry.espeak_voice(casting.voice.name, casting.language) or ""
        found = readings_of(word) if accent.startswith("en") else ()
        readings = [WordReading(name=each.name, ipa=each.ipa(accent)) for each in found]
    return Word(
        line_count=_count_lines(context.db, opened.project, word),
        readings=readings,
        fix=next(_fixes(context.db, owner, opened.spec, word), None),
    )


def change_pronunciation(
    context: Context, owner: str, uploads: Uploads, project_id: str, change: PronunciationChange
) -> PronunciationChanged:
    db, name = context.db, change.lexicon
    project = get_project(db, owner, project_id)
    spec = with_projects_options(project, {})
    entry = {"word": change.word, "respelling": change.respelling, "ipa": change.ipa}
    added = [entry] if change.respelling or change.ipa else []
    checked = list(read_lexicon(as_csv(added), Diagnostics()))
    files, own = _split_lexicons(spec)
    previous = _entry_for(_stored_entries(db, owner, name) or [] if name else own, change.word)
    removed = [change.word] if added or previous is None else [previous.word]
    options: dict[str, object] = {}
    if name:
        _refuse_if_overruled(uploads, files, change.word)
        if _stored_entries(db, owner, name) is None:
            put_lexicon(db, owner, name, [])
        change_lexicon(context, owner, name, added, removed, Diagnostics())
        names = stored_lexicon_names(spec.stored_lexicon)
        if name.casefold() not in map(str.casefold, names):
            options["stored_lexicon"] = ",".join([*names, name])
    # The book's own entry would win over a stored one, so it goes in either case.
    kept = [each for each in own if each.word not in removed] + ([] if name else checked)
    if kept != own:
        text = as_csv([vars(each) for each in kept]).decode("utf-8-sig")
        options["lexicon"] = [*files, *[text] * bool(kept)] or None
    if options:
        change_options(context, owner, project_id, options, project.options_version)
    # A broader entry, such as one in lower case, stays beside the new one.
    was_replaced = previous is not None and previous.word in removed
    return PronunciationChanged(
        line_count=_count_lines(db, project, change.word),
        previous=_show(previous, name) if previous and was_replaced else None,
    )


def _split_lexicons(spec: BookSpec) -> tuple[list[StoredFile | str], list[Pronunciation]]:
    given = spec.lexicon if isinstance(spec.lexicon, list) else [spec.lexicon]
    sources = [source for source in given if source]
    if sources and isinstance(last := sources[-1], str) and last.startswith(_HEADER):
        return sources[:-1], list(read_lexicon(last.encode("utf-8-sig"), Diagnostics()))
    return sources, []


def _refuse_if_overruled(uploads: Uploads, files: Sequence[StoredFile | str], word: str) -> None:
    for source in files:
        content = source.encode() if isinstance(source, str) else uploads.open(source).read()
        if _entry_for(list(read_lexicon(content, Diagnostics())), word):
            raise InvalidRequestError(
                f"The lexicon that came with this book has {word!r}, and wins over a stored one. "
                "Apply the fix to the whole book instead.",
                param="lexicon",
            )


def _stored_entries(db: Database, owner: str, name: str) -> list[Pronunciation] | None:
    with suppress(NotFoundError):
        return [Pronunciation(**entry) for entry in get_lexicon(db, owner, name).entries]
    return None


def _fixes(db: Database, owner: str, spec: BookSpec, word: str) -> Iterator[WordFix]:
    """Yield the word's entries, with the one that wins first."""
    if entry := _entry_for(_split_lexicons(spec)[1], word):
        yield _show(entry, None)
    for name in reversed(stored_lexicon_names(spec.stored_lexicon)):
        if entry := _entry_for(_stored_entries(db, owner, name) or [], word):
            yield _show(entry, name)


def _entry_for(entries: Sequence[Pronunciation], word: str) -> Pronunciation | None:
    found = Lexicon(entries).find(word)
    return next((entry for start, end, entry in found if end - start == len(word)), None)


def _count_lines(db: Database, project: Project, word: str) -> int:
    lexicon, start = Lexicon([Pronunciation(word)]), word.replace("’", "'").split("'")[0].lower()
    texts = (line.text for line in all_lines(db, project) if line.is_rendered)
    return sum(bool(lexicon.find(without_fixed_words(t))) for t in texts if start in t.lower())


def _show(entry: Pronunciation, lexicon: str | None) -> WordFix:
    return WordFix(word=entry.word, respelling=entry.respelling, ipa=entry.ipa, lexicon=lexicon)
