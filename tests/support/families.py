"""Sends one request by every route, and holds the routes to one answer."""

import base64
import json
import os
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from store import tables
from store.workers import WorkerRecord, record_heartbeat
from tasks.runtime.slots import Slot
from tasks.runtime.worker import Worker
from tests.support.clips import babble, data_uri, wav_of
from tests.support.harness import book_of, samples_of

CLIP, OTHER_CLIP = wav_of(babble(2, 300, level=0.1)), wav_of(babble(3, 500, level=0.1))
URI, OTHER_URI = data_uri(CLIP), data_uri(OTHER_CLIP)

REMOTE = ("voxcpm2", "qwen3", "cosyvoice3", "ming", "omnivoice", "fish", "voxtral")


class Desk:
    def __init__(self, service):
        self.service = service
        self.http = service.http
        self.workers = {}
        for device in ("remote", "cpu"):
            self.hire(device)

    def hire(self, device):
        for queue in (f"{device.partition(':')[0]}.voices", device.partition(":")[0]):
            engines = [e.name for e in Slot(device, queue).entries(self.service.backends.catalog)]
            record = WorkerRecord(queue, "test", "test", os.getpid(), device, queue, engines)
            record_heartbeat(self.service.db, record, 600)
            self.workers[queue] = Worker(self.service.backends, record)

    def work(self):
        for queue in sorted(self.workers, key=lambda queue: (queue == "cpu", "." not in queue)):
            self.workers[queue].work()

    def finish(self, job_id):
        self.work()
        # Work goes to and fro between the queues, once for each retake.
        while (job := self.service.job(job_id))["stage"] and self._is_retaking(job):
            self.work()
        return self.service.job(job_id)

    def _is_retaking(self, job):
        has_flaws = any(take.flaws for take in self.service.rows(tables.takes))
        return has_flaws and not (job["waiting_for"] or job["activity"])

    def book(self, content, **fields):
        return self.finish(self.service.book(content, **_as_form(fields)))

    def audio(self, job):
        assert job["status"] == "succeeded", job["error"]
        [wav] = self.service.files(job["id"]).values()
        return samples_of(wav)

    def upload(self, name, clip=CLIP, **fields):
        form = {"name": name, "consent": "Mine"} | fields
        answer = self.http.post("/v1/audio/voices", data=form, files={"audio_sample": clip})
        assert answer.status_code == 200, answer.text
        self.work()

    def say(self, text, **fields):
        """The single request's job. The others must find all their takes in the cache, which
        shows that they asked the engine for the very same thing."""
        job = self.finish(self.service.say(text, **fields))
        samples, rate = self.audio(job)
        book = self.book(book_of(text), **fields)
        item = self._batch(text, fields)
        assert item["status"] == "success", item["error"]
        for other in (book, self.service.job(item["job_id"])):
            assert other["progress"]["cached"] == job["progress"]["total"]
        for theirs, their_rate in (
            self.audio(book),
            samples_of(base64.b64decode(item["audio_data"])),
        ):
            assert np.array_equal(theirs, samples)
            assert their_rate == rate
        return job

    def refusal(self, text="Hello there.", **fields):
        """The field and the reason, which every route must give."""
        single = self.http.post("/v1/jobs", json={"input": text} | fields)
        book = self.service.post_book(book_of(text), **_as_form(fields))
        assert (single.status_code, book.status_code) == (400, 400), single.text
        error = single.json()["error"]
        assert book.json()["error"] == error
        assert self._batch(text, fields)["error"] == error["message"]
        return error["param"], error["message"]

    def post(self, path, body):
        """For the routes that wait for their audio."""
        with ThreadPoolExecutor(1) as pool:
            answer = pool.submit(self.http.post, path, json=body)
            while time.sleep(0.08) or not answer.done():
                self.work()
        return answer.result()

    def _batch(self, text, fields):
        answer = self.post("/v1/audio/speech/batch", {"items": [{"input": text} | fields]})
        return answer.json()["results"][0]


def _as_form(fields):
    return {name: json.dumps(v) if isinstance(v, dict) else v for name, v in fields.items()}
