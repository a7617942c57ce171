"""Lists a project's speakers, gives them voices, and renames and merges them."""

from collections import Counter, defaultdict

from books.context import Context
from books.editing.planning import OpenProject, casting_of
from books.editing.surveys import sample_rank, survey_book
from books.errors import InvalidRequestError
from books.planning.casting import speaker_identity
from books.projects.checks import check_voice
from books.projects.editing import Editor
from books.projects.options import with_projects_options
from books.projects.revising import change_options
from books.speakers.schema import UNKNOWN
from books.uploads import Uploads
from rhapsode_schema.editing import Speaker, SpeakerChange, SpeakerChanged, SpeakerList
from store.projects.lines import all_lines
from store.projects.projects import get_project
from store.projects.records import Project


def list_speakers(context: Context, owner: str, uploads: Uploads, project_id: str) -> SpeakerList:
    book = survey_book(context, owner, uploads, project_id)
    by_speaker = defaultdict(list)
    for chapter in (chapter for chapter in book.chapters if chapter.id in book.surveys):
        for part in book.surveys[chapter.id].parts:
            by_speaker[speaker_identity(part.speaker or "")].append(part)
    members = []
    for parts in by_speaker.values():
        typical = [part for part in parts if part.is_typical] or parts
        voices = sum((Counter(part.voices) for part in typical), Counter[str]())
        sample = min(typical, key=lambda part: sample_rank(part.sample_text))
        member = Speaker(
            speaker=parts[0].speaker,
            line_count=sum(part.lines for part in parts),
            voice=max(voices, key=voices.__getitem__, default=None),
            own_voice_line_count=sum(part.own_voice_lines for part in parts),
            sample_line=sample.sample_line,
            sample_text=sample.sample_text,
        )
        members.append(member)
    return SpeakerList(
        data=sorted(members, key=lambda each: -each.line_count), is_complete=not book.outdated
    )


def change_speaker(editor: Editor, change: SpeakerChange) -> SpeakerChanged:
    context, owner = editor.context, editor.owner
    project = get_project(context.db, owner, editor.project_id)
    if change.voice:
        check_voice(context, owner, None, change.voice)
    if not change.speaker:
        return _change_option(context, project, change, "voice")
    if change.speaker == UNKNOWN and "dialogue_voice" in project.options and not change.name:
        return _change_option(context, project, change, "dialogue_voice")
    old, new = speaker_identity(change.speaker), speaker_identity(change.name or change.speaker)
    lines_of = defaultdict(list)
    for line in (line for line in all_lines(context.db, project) if not line.is_removed):
        lines_of[speaker_identity(line.values.get("speaker", ""))].append(line.id)
    if not (old and lines_of[old]):
        raise InvalidRequestError(
            f"No line has the speaker {change.speaker!r}. List the cast again.", param="speaker"
        )
    only = None if change.lines is None else set(change.lines)
    moved = [each for each in lines_of[old] if only is None or each in only] if change.name else []
    entries = with_projects_options(project, {}).voices_by_speaker
    cast = {speaker_identity(speaker): (speaker, voice) for speaker, voice in entries.items()}
    _, old_voice = cast.get(old, (None, None))
    if len(moved) == len(lines_of[old]):
        cast.pop(old, None)
    # A new name keeps its character's voice. One that is merged into another takes that one's.
    inherited = old_voice if new == old or not lines_of[new] else None
    if change.name and not (inherited or lines_of[new] or change.clears_voice):
        inherited = _automatic_voice(editor, old)
    if voice := None if change.clears_voice else change.voice or inherited:
        cast[new] = change.name or change.speaker, voice
    elif change.clears_voice:
        cast.pop(new, None)
    if dict(cast.values()) != entries:
        given = {"cast": [f"{speaker}={voice}" for speaker, voice in cast.values()]}
        change_options(context, owner, project.id, given, project.options_version)
    if change.name:
        editor.rename_speaker(moved, change.name)
    undo = SpeakerChange(
        speaker=change.name or change.speaker,
        name=change.name and change.speaker,
        voice=old_voice,
        lines=moved if change.name else None,
    )
    return SpeakerChanged(line_count=len(moved), undo=undo)


def _automatic_voice(editor: Editor, identity: str) -> str | None:
    """A full cast knows its characters by name, so one that is renamed must be given its voice."""
    context = editor.context
    with context.db.snapshot() as db:
        opened = OpenProject.read(context, db, editor.owner, editor.project_id)
    with Uploads(context, editor.owner) as uploads:
        casting = casting_of(context, opened, uploads)
    characters = casting.characters.values() if casting else ()
    return next(
        (each.voice for each in characters if speaker_identity(each.name) == identity), None
    )


def _change_option(
    context: Context, project: Project, change: SpeakerChange, option: str
) -> SpeakerChanged:
    """Change a voice that is an option of the book, and not an entry of its cast."""
    if change.name or not (change.voice or change.clears_voice):
        raise InvalidRequestError(
            "Say which `speaker` to change. Without one, only the book's own `voice` can be set.",
            param="speaker",
        )
    voice = project.options.get(option)
    given = {option: None if change.clears_voice else change.voice}
    change_options(context, project.owner, project.id, given, project.options_version)
    undo = SpeakerChange(speaker=change.speaker, voice=voice)
    return SpeakerChanged(line_count=0, undo=undo)
