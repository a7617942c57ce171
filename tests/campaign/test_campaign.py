"""A seeded slice of the campaign in tests/campaign, with all of its checks."""

import pytest

from tests.campaign.orders import FEWEST_ORDERS
from tests.campaign.running import run_campaign
from tests.campaign.stack import Setup
from tests.support.waiting import PATIENCE_SECONDS

pytestmark = pytest.mark.processes

# None of these needs a lease to run out, so leases can be too long for any slow machine to miss.
EMBEDDED = [
    "worker killed", "deploy", "scratch disk full", "broker's file lost", "download broken",
    "take missing", "output corrupt", "tokens corrupt", "cancel", "gc",
]  # fmt: skip
SHARED = [
    "worker killed", "API and reconciler killed", "Redis flushed", "Redis restarted",
    "PostgreSQL restarted", "S3 failing", "duplicate messages", "take corrupt", "retry", "delete",
]  # fmt: skip


@pytest.mark.parametrize(
    ("is_shared", "names"), [(False, EMBEDDED), (True, SHARED)], ids=["embedded", "shared"]
)
def test_no_job_is_lost_and_no_byte_changed(tmp_path, is_shared, names):
    setup = Setup(
        is_shared,
        lease_seconds=60,
        stall_seconds=PATIENCE_SECONDS,
        pace=0.15,
        orders=FEWEST_ORDERS,
        may_mount=False,
    )
    outcome = run_campaign(setup, tmp_path, len(names), seed=1, only=names)
    assert not outcome.findings
    assert {name: stages["all"] for name, stages in outcome.tally.items()} == dict.fromkeys(
        names, 1
    )
