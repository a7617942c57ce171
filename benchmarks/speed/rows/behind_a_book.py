"""Single sentences, from submission to their audio, while a book keeps every worker busy."""

import time
from collections.abc import Iterator

from benchmarks.speed.trial import MissingError, Trial, Wait
from benchmarks.speed.warm_service import sentence, warm_service

CHARACTERS = 10_000_000  # The whole book, of which only the start is rendered.
SENTENCES = 20


def measure(trial: Trial) -> Iterator[Wait]:
    waits = []
    with warm_service(trial) as service:
        client = service.client
        book = client.submit_book(trial.write_book())
        while not client.job(book.id, wait=1).progress.done:
            pass
        for number in range(SENTENCES):
            time.sleep(0.1 * (number % 10))  # So that they arrive at every point in a batch.
            started = time.perf_counter()
            job = client.wait(client.submit(sentence(number)).id)
            job.raise_for_status()
            client.download(job, trial.folder)
            waits.append(time.perf_counter() - started)
        if client.job(book.id).has_ended:
            raise MissingError("The book ended before the sentences. Use a longer one.")
    yield Wait.usual("A sentence behind a book", waits)
