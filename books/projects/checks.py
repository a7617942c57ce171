"""Refuses an edit that could not be rendered, when it is made and not at the next render."""

from books.context import Context
from books.errors import InvalidRequestError, refusal
from books.planning.references import References
from models.errors import MarkupError, RefusedError
from models.text.script import Diagnostics
from models.text.ssml import parse_ssml
from rhapsode_schema.text import clean


def check_text(context: Context, text: str | None, *, param: str | None) -> None:
    if not clean(text or ""):
        raise InvalidRequestError(
            'The text is blank. To leave the line out, send {"skipped": true}.', param=param
        )
    problem = None
    # A later render may choose another engine, so any engine's own tags are allowed.
    for tags in {None, *(entry.tags for entry in context.catalog.entries.values())}:
        try:
            parse_ssml(text or "", tags, lambda _warning: None)
        except MarkupError as error:
            problem = error
        else:
            return
    raise InvalidRequestError(f"The line's text would not be valid. {problem}", param=param)


def check_voice(context: Context, owner: str, model: str | None, voice: str | None) -> None:
    uploaded = voice and References(context, owner, Diagnostics()).uploaded(voice)
    try:
        context.catalog.identify(model, uploaded or voice)
    except RefusedError as error:
        raise refusal(error) from error
