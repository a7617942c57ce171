"""Gives a job's lines their speakers and voices, if its options ask for several voices."""

from functools import partial

from books.manuscripts.manuscript import Manuscript
from books.manuscripts.transforms import picked
from books.planning.casting import VoiceResolver
from books.speakers.cast_file import read_cast
from books.speakers.lines import in_memory
from books.speakers.schema import UNKNOWN
from books.speakers.stage import CastOptions, SpeakerFinder
from books.spec import BookSpec
from books.uploads import Uploads
from models.text.script import Diagnostics


def cast_options(
    spec: BookSpec, uploads: Uploads, resolver: VoiceResolver, diagnostics: Diagnostics
) -> CastOptions:
    """Read the cast file, and check every voice that it or `dialogue_voice` names."""
    listed = read_cast(uploads.open(spec.cast_file), diagnostics) if spec.cast_file else []
    for each in listed:
        if each.voice:
            resolver.check_voice(each.name, each.voice, "cast_file")
    voices = spec.voices_by_speaker
    if spec.dialogue_voice:
        resolver.check_voice("dialogue", spec.dialogue_voice, "dialogue_voice")
        voices[UNKNOWN] = spec.dialogue_voice
    return CastOptions(
        is_full_cast=bool(spec.full_cast or spec.cast_file),
        listed=listed,
        voices=voices,
        language=spec.language,
        model=spec.model,
        voice=spec.voice,
        has_clip=spec.ref_audio is not None,
    )


def cast_speakers(
    manuscript: Manuscript, spec: BookSpec, finder: SpeakerFinder, resolver: VoiceResolver
) -> None:
    """Cast the whole book, so that a chapter sounds the same when it is rendered alone."""
    chapters = in_memory(manuscript)
    casting = finder.cast(chapters, manuscript.book)
    speaking = [each for each in casting.characters.values() if casting.lines[each.name]]
    names = [name for each in speaking for name in (each.name, *each.aliases)]
    resolver.use_casting(partial(casting.direct, job_speed=spec.speed), names)
    finder.report_doubts(picked(chapters, spec.chapters))
