"""Words the tags that say a file is synthetic, and fits a book's tags to each format.

Tags go by FFmpeg's names, since Audiobookshelf and many other players read them with FFmpeg.
"""

from collections.abc import Mapping

CLONE_TAG = "Synthetic speech in a cloned voice, made with Rhapsode."
STOCK_TAG = "Synthetic speech, made with Rhapsode."
# These are the Audio Publishers Association's terms.
AI_VOICE, AUTHORIZED_REPLICA = "AI Voice", "Authorized Voice Replica"

# In these formats, FFmpeg keeps the description and the comment in the same field.
_WITH_ONE_NOTE = ("wav", "mulaw", "alaw", "flac", "opus")
# In an MP4, players read a series from the fields for a television show.
_MP4_NAMES = {"series": "show", "series-part": "episode_id"}


def tags_for(*, has_clone: bool) -> dict[str, str]:
    """Return the tags of speech that is not a book."""
    return {"comment": CLONE_TAG} if has_clone else {}


def narration_term(*, has_clone: bool, has_consent: bool) -> str:
    return AUTHORIZED_REPLICA if has_clone and has_consent else AI_VOICE


def disclosure(*, has_clone: bool, has_consent: bool) -> str:
    term = narration_term(has_clone=has_clone, has_consent=has_consent)
    return f"AI narration: {term}. {CLONE_TAG if has_clone else STOCK_TAG}"


def fitted_to(format_name: str, tags: Mapping[str, str]) -> dict[str, str]:
    fitted = dict(tags)
    if format_name in _WITH_ONE_NOTE and "description" in fitted:
        fitted["comment"] = f"{fitted.pop('description')}\n\n{fitted['comment']}"
    if format_name == "m4b":
        fitted |= {name: tags[own] for own, name in _MP4_NAMES.items() if own in tags}
    return fitted
