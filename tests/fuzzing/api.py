"""Runs schemathesis against the OpenAPI description, on a sealed server.

python -m tests.fuzzing.api [--examples 100] [--seed 0] [--postgres]
"""

import argparse
import sys
from collections import Counter, defaultdict
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

import schemathesis
from schemathesis.engine import events, from_schema

from tests.fuzzing.samples import CSV, LEXICON, MARKDOWN, SSML, picture
from tests.fuzzing.sealed import sealed_server
from tests.support.clips import babble, data_uri, wav_of
from tests.support.servers import Postgres

PHASES = ("examples", "coverage", "fuzzing", "stateful")
# Not that what fits a schema is accepted: no schema can say which voices exist.
CHECKS = (
    "not_a_server_error",
    "status_code_conformance",
    "content_type_conformance",
    "response_headers_conformance",
    "response_schema_conformance",
    "use_after_free",
)
BOOK = "chapter,text\nOne,The ferry left at dawn.\n"


@dataclass
class Outcome:
    statuses: defaultdict = field(default_factory=lambda: defaultdict(Counter))  # By operation.
    faults: list = field(default_factory=list)


def fuzz(http, phases, examples, seed):
    config = schemathesis.Config.from_dict(_config(http, phases, examples, seed))
    schema = schemathesis.openapi.from_dict(http.get("/openapi.json").json(), config=config)
    outcome = Outcome()
    for event in from_schema(schema).execute():
        if isinstance(event, events.NonFatalError | events.FatalError):
            outcome.faults.append(repr(event.value if hasattr(event, "value") else event.exception))
        elif isinstance(event, events.ScenarioFinished):
            _record(event.recorder, outcome)
    return outcome


@schemathesis.hook("before_call")
def _with_its_own_key(_context, case, _options):
    """Or most submissions would end in the same 409."""
    if case.headers and isinstance(key := case.headers.get("idempotency-key"), str):
        case.headers["idempotency-key"] = case.id + key


def _record(recorder, outcome):
    for case_id, interaction in recorder.interactions.items():
        if interaction.response:
            label = recorder.cases[case_id].value.operation.label
            outcome.statuses[label][interaction.response.status_code] += 1
        for check in recorder.checks.get(case_id, ()):
            if failed := check.failure_info:
                outcome.faults.append(f"{failed.failure}\n{failed.code_sample[:2000]}")


def _config(http, phases, examples, seed):
    """Most requests name things that exist, since a 404 tries little."""
    clip = data_uri(wav_of(babble(1.2)))
    voice = {"consent": "Given.", "audio_sample": clip, "ref_text": "Hello there."}
    for name in ("ann", "spare"):
        http.post("/v1/audio/voices", data=voice | {"name": name}).raise_for_status()
    job, spare = _finished_book(http), _finished_book(http)
    known = {
        "path.job_id": [job["id"]],
        "path.segment": [0],
        "path.worker_id": [each["id"] for each in http.get("/v1/workers").json()["data"]],
        "body.model": ["mimic"],
        "body.voice": ["low", "ann"],
        "body.language": ["en", "de"],
        "body.input": ["Hello.", SSML],
        "body.file": [BOOK, CSV, MARKDOWN],
        "body.lexicon": [LEXICON],
        "body.ref_audio": [clip],
        "body.audio_sample": [clip],
        "body.ref_text": ["Hello there."],
        "body.row": [2],
    }
    named = {
        "GET /v1/jobs/{job_id}/outputs/{name}": {"path.name": [o["name"] for o in job["outputs"]]},
        "GET /v1/models/{name}": {"path.name": ["mimic", "tts-1"]},
        "GET /v1/audio/voices/{name}": {"path.name": ["ann"]},
        "PATCH /v1/audio/voices/{name}": {"path.name": ["ann"]},
        "POST /v1/audio/voices/{name}/refit": {"path.name": ["ann"]},
        "DELETE /v1/audio/voices/{name}": {"path.name": ["spare"]},
        "DELETE /v1/jobs/{job_id}": {"path.job_id": [spare["id"]]},
    }
    dictionaries = {}

    def bound(parameters):
        bindings = {}
        for name, values in parameters.items():
            bindings[name] = {"dictionary": f"d{len(dictionaries)}", "probability": 0.8}
            dictionaries[f"d{len(dictionaries)}"] = {"values": values}
        return bindings

    return {
        "base-url": str(http.base_url),
        "max-redirects": 0,
        "request-timeout": 120,
        "seed": seed,
        "cache": {"enabled": False},
        "suppress-health-check": ["all"],
        "generation": {"max-examples": examples, "database": "none", "no-shrink": True},
        "phases": {phase: {"enabled": phase in phases} for phase in PHASES},
        "checks": {"enabled": False} | {check: {"enabled": True} for check in CHECKS},
        "parameters": bound(known),
        "operations": [{"include-name": k, "parameters": bound(v)} for k, v in named.items()],
        "dictionaries": dictionaries,
    }


def _finished_book(http):
    files = {"file": ("a.csv", BOOK), "cover": ("a.png", picture("png"))}
    job = http.post("/v1/books", files=files, data={"subtitles": True}).raise_for_status().json()
    return http.get(f"/v1/jobs/{job['id']}?wait=300").json()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--examples", type=int, default=100, help="For each route, at random.")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--phases", nargs="+", choices=PHASES, default=PHASES)
    parser.add_argument("--postgres", action="store_true", help="And not SQLite.")
    options = parser.parse_args()
    with ExitStack() as stack:
        folder, settings = Path(stack.enter_context(TemporaryDirectory())), {}
        if options.postgres:
            settings["RHAPSODE_DATABASE_URL"] = stack.enter_context(Postgres()).new_database()
        server = stack.enter_context(sealed_server(folder, **settings))
        outcome = fuzz(server.http, options.phases, options.examples, options.seed)
    for label, statuses in sorted(outcome.statuses.items()):
        print(f"{label:45}{dict(sorted(statuses.items()))}")
    print(*dict.fromkeys(outcome.faults), sep="\n\n")
    requests = sum(statuses.total() for statuses in outcome.statuses.values())
    print(f"{requests:,} requests, {len(outcome.faults)} faults")
    sys.exit(bool(outcome.faults))


if __name__ == "__main__":
    main()
