"""Asks a language model who says the doubtful quotations. It can only choose among our labels."""

import json
import re
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import httpx2

from books.formatting import counted
from books.speakers.lines import names_by_key
from books.speakers.schema import (
    MIN_CONFIDENCE,
    Attribution,
    Character,
    Guess,
    Paragraph,
    speaker_key,
)
from configs.settings import Llm
from models.keys import digest
from models.text.script import Diagnostics

PASSAGE_PARAGRAPHS = 20  # One request asks about this many, and shows a few more on each side.
CONTEXT_PARAGRAPHS = 6
MAX_SHOWN_CHARACTERS = 600  # Of a stretch of speech or narration. Its middle is left out.
MAX_LISTED_ALIASES = 6
MAX_FAILURES = 3  # After this many in a row, the rest of the book is not sent.
AGREED_CONFIDENCE = 0.9

_INSTRUCTIONS = (
    "You identify who speaks in a passage of a novel. Some quotations have a number before them, "
    'such as [1]. Reply with one JSON object that maps each number to a name, as in {"1": "Ann"}. '
    'Use only names from the list of characters, or "Unknown". Write nothing else.'
)

Place = tuple[int, int]
"""The index of a paragraph, and of a quote in it."""


@dataclass(frozen=True)
class LlmLabeller:
    settings: Llm
    cache: Path
    owner: str
    diagnostics: Diagnostics
    on_progress: Callable[[], None]

    def revise(self, paragraphs: Sequence[Paragraph], ours: Attribution) -> Attribution:
        """Keep our own guess wherever the model fails, or names nobody who is in the cast."""
        guesses = [list(own) for own in ours.guesses]
        names = names_by_key(ours.characters)
        unanswered = failures = 0
        cause = "its answers named nobody in the cast"
        for places in _doubtful_passages(paragraphs, ours):
            answers: Mapping[str, object] = {}
            if failures < MAX_FAILURES:
                self.on_progress()
                try:
                    answers, failures = self._ask(_prompt(paragraphs, places, ours.characters)), 0
                except _NoAnswerError as error:
                    cause, failures = str(error), failures + 1
            for number, (paragraph, quote) in enumerate(places, 1):
                name = names.get(speaker_key(str(answers.get(str(number), ""))))
                if name is None:
                    unanswered += 1
                    continue
                is_agreed = name == guesses[paragraph][quote].speaker
                confidence = AGREED_CONFIDENCE if is_agreed else MIN_CONFIDENCE
                guesses[paragraph][quote] = Guess(name, confidence)
        if unanswered:
            self.diagnostics.warn(
                f"The language model gave no speaker for {counted(unanswered, 'doubtful line')}, "
                f"since {cause}. Our own guesses stand. Check cast.llm in the settings."
            )
        return replace(ours, guesses=guesses)

    def _ask(self, prompt: str) -> Mapping[str, object]:
        body = {
            "model": self.settings.model,
            "temperature": 0,
            "messages": [
                {"role": "system", "content": _INSTRUCTIONS},
                {"role": "user", "content": prompt},
            ],
        }
        path = self.cache / f"{digest([self.owner, self.settings.url, body])}.json"
        if path.exists():
            return _labels_in(path.read_text(encoding="utf-8"))
        labels = _labels_in(self._post(body))
        self.cache.mkdir(exist_ok=True)
        partial = path.with_suffix(f".{uuid.uuid4().hex}")
        partial.write_text(json.dumps(labels), encoding="utf-8")
        partial.replace(path)
        return labels

    def _post(self, body: Mapping[str, object]) -> str:
        key = self.settings.api_key
        try:
            response = httpx2.post(
                f"{str(self.settings.url).rstrip('/')}/chat/completions",
                json=body,
                headers={"Authorization": f"Bearer {key}"} if key else {},
                timeout=self.settings.timeout_seconds,
            )
        except httpx2.HTTPError as error:
            # The error's own message may hold the URL, which a job's owner must not see.
            raise _NoAnswerError(f"its server did not respond ({type(error).__name__})") from error
        if not response.is_success:
            raise _NoAnswerError(f"its server responded with status {response.status_code}")
        try:
            return str(response.json()["choices"][0]["message"]["content"])
        except (ValueError, LookupError, TypeError) as error:
            raise _NoAnswerError("its server's response was no chat completion") from error


class _NoAnswerError(Exception):
    """Its message gives the cause, as a clause."""


def _labels_in(reply: str) -> dict[str, object]:
    """Read the last JSON object, since models put code fences and reasoning before it."""
    try:
        labels = json.loads(re.findall(r"\{[^{}]*+\}", reply)[-1])
    except (ValueError, IndexError) as error:
        raise _NoAnswerError("its reply was not a JSON object") from error
    return {number.strip("[] "): name for number, name in labels.items()}


def _doubtful_passages(paragraphs: Sequence[Paragraph], ours: Attribution) -> Iterator[list[Place]]:
    """Cut at fixed places, so that an edit leaves the other passages' cached answers in use."""
    for start in range(0, len(paragraphs) if ours.characters else 0, PASSAGE_PARAGRAPHS):
        places = [
            (index, number)
            for index, paragraph in enumerate(paragraphs[start : start + PASSAGE_PARAGRAPHS], start)
            for number, quote in enumerate(paragraph.quotes)
            if not quote.speaker and ours.guesses[index][number].confidence < MIN_CONFIDENCE
        ]
        if places:
            yield places


def _prompt(
    paragraphs: Sequence[Paragraph], places: Sequence[Place], characters: Sequence[Character]
) -> str:
    numbers = {place: number for number, place in enumerate(places, 1)}
    first = max(0, places[0][0] - CONTEXT_PARAGRAPHS)
    passage = []
    for index, paragraph in enumerate(
        paragraphs[first : places[-1][0] + CONTEXT_PARAGRAPHS], first
    ):
        text, position = "", 0
        for number, quote in enumerate(paragraph.quotes):
            label = numbers.get((index, number)) or quote.speaker
            text += _abridged(paragraph.text[position : quote.start])
            text += f"[{label}] " * bool(label) + _abridged(paragraph.text[quote.start : quote.end])
            position = quote.end
        passage.append((text + _abridged(paragraph.text[position:])).strip())
    listed = "\n".join(sorted(map(_described, characters)))
    return f"Characters:\n{listed}\n\nPassage:\n" + "\n\n".join(passage)


def _described(character: Character) -> str:
    aliases = [*['"I" in the narration'] * character.is_narrator, *character.aliases]
    others = "; ".join(aliases[:MAX_LISTED_ALIASES])
    return f"- {character.name}" + f" (also: {others})" * bool(others)


def _abridged(text: str) -> str:
    half = MAX_SHOWN_CHARACTERS // 2
    return text if len(text) <= MAX_SHOWN_CHARACTERS else f"{text[:half]} … {text[-half:]}"
