"""The routes of stored lexicons. A job uses them through its field `stored_lexicon`."""

from typing import Annotated

from fastapi import APIRouter, Depends, Form, Path, Query

from books.errors import InvalidRequestError
from books.stored_lexicons import change_lexicon, store_lexicon
from configs.limits import MAX_LEXICON_BYTES
from models.text.script import Diagnostics
from rhapsode_schema import projects as schema
from rhapsode_schema.text import clean
from service.api.context import CallerParam, refuse_repeated_fields
from service.api.projects import next_cursor
from service.api.requests import LexiconUpload, check_plain_name
from store.projects import lexicons

router = APIRouter(prefix="/v1/lexicons", tags=["lexicons"])


async def _name(lexicon: Annotated[str, Path(description="In any case.")]) -> str:
    return clean(lexicon)


LexiconName = Annotated[str, Depends(_name)]


@router.get("")
def list_lexicons(
    caller: CallerParam, limit: Annotated[int, Query(ge=1, le=200)] = 200, cursor: str = ""
) -> schema.LexiconPage:
    """List the stored lexicons by name."""
    db = caller.backends.db
    found = lexicons.list_lexicons(db, caller.owner, limit=limit + 1, after=clean(cursor))
    return schema.LexiconPage(
        data=[schema.LexiconSummary(**vars(each)) for each in found[:limit]],
        next_cursor=next_cursor(found, limit, lambda each: each.name),
    )


@router.put("/{lexicon}", dependencies=[Depends(refuse_repeated_fields)])
def put_lexicon(
    name: LexiconName,
    upload: Annotated[LexiconUpload, Form(media_type="multipart/form-data")],
    caller: CallerParam,
) -> schema.StoredLexicon:
    """Store a lexicon under this name, in place of any that has it."""
    try:
        check_plain_name(name)
    except ValueError as error:
        raise InvalidRequestError(f"Invalid name: {error}.", param="name") from error
    content, diagnostics = upload.file.file.read(MAX_LEXICON_BYTES + 1), Diagnostics()
    stored = store_lexicon(caller.backends, caller.owner, name, content, diagnostics)
    return schema.StoredLexicon(**vars(stored), warnings=diagnostics.warnings)


@router.get("/{lexicon}")
def get_lexicon(name: LexiconName, caller: CallerParam) -> schema.StoredLexicon:
    return schema.StoredLexicon(
        **vars(lexicons.get_lexicon(caller.backends.db, caller.owner, name))
    )


@router.patch("/{lexicon}", name="change_lexicon")
def change_entries(
    name: LexiconName, change: schema.LexiconChange, caller: CallerParam
) -> schema.StoredLexicon:
    """Add, replace or remove some entries, and leave the others as they are."""
    added, diagnostics = [dict(entry) for entry in change.entries], Diagnostics()
    removed = set(map(clean, change.remove))
    stored = change_lexicon(caller.backends, caller.owner, name, added, removed, diagnostics)
    return schema.StoredLexicon(**vars(stored), warnings=diagnostics.warnings)


@router.delete("/{lexicon}", status_code=204)
def delete_lexicon(name: LexiconName, caller: CallerParam) -> None:
    lexicons.delete_lexicon(caller.backends.db, caller.owner, name)
