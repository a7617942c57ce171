"""Whatever happens to a job, in whatever order, it can still end with the same bytes."""

import random

import pytest

from store import tables
from store.claims import BatchClaim
from store.states import WorkState
from tasks.assemble import Assembly
from tasks.attempt import Attempt

BOOK = "chapter,voice,text\n" + "".join(
    f"{row // 6},{['low', 'high'][row % 4 == 0]},Line {row % 14}.\n" for row in range(18)
)


@pytest.mark.parametrize("backend", ["embedded", "postgres"], indirect=True)
@pytest.mark.parametrize("seed", range(4))
def test_counts_stay_true_and_the_files_come_out_the_same(service, seed):
    chance = random.Random(seed)
    job_ids, held = [service.book(BOOK), service.book(BOOK)], []

    def claim():
        if found := service.claim(segments=chance.randint(1, 3)):
            held.append(found)

    def finish():
        if held:
            found = held.pop(chance.randrange(len(held)))
            if isinstance(found, BatchClaim):
                service.generate(found)
            else:
                Assembly(service.backends, found, Attempt(found.lease)).run()

    def steer():
        verb = chance.choice(["cancel", "park", "retry", "retry", "retry"])
        assert service.http.post(f"/v1/jobs/{chance.choice(job_ids)}/{verb}").status_code < 500

    steps = [claim] * 4 + [finish] * 4 + [steer, steer, service.let_leases_expire]
    for _ in range(70):
        chance.choice(steps)()
        segments = service.rows(tables.segments)
        leases = {lease.id for lease in service.rows(tables.leases)}
        for job in service.rows(tables.jobs):
            left = [s for s in segments if s.job_id == job.id and s.state != WorkState.DONE]
            assert job.segments_cached <= job.segments_done == job.segments_total - len(left)
            assert job.characters_left == sum(len(segment.text) for segment in left)
        assert {s.lease_id for s in segments if s.state == WorkState.LEASED} <= leases

    service.let_leases_expire()
    for _ in range(2):  # The first round may end in a failure that crashes have already earned.
        for job_id in job_ids:
            service.http.post(f"/v1/jobs/{job_id}/retry")
        service.finish_everything()
    disturbed = [service.files(job_id) for job_id in job_ids]

    with service.db.write() as tx:
        for table in (tables.jobs, tables.outputs, tables.takes):
            tx.execute(table.delete())
    undisturbed = service.book(BOOK)
    service.finish_everything()
    assert len(service.files(undisturbed)) == 3
    assert disturbed == [service.files(undisturbed)] * 2
