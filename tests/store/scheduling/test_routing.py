import pytest

from models.audio.formats import Delivery
from store.scheduling.routing import assembly_queue


@pytest.mark.parametrize(
    ("minutes", "delivery", "storage_url", "queue"),
    [
        (20, Delivery(), None, "cpu"),
        (40, Delivery(), None, "cpu.slow"),
        (20, Delivery(), "s3://bucket", "cpu.slow"),
        (20, Delivery(master="podcast"), None, "cpu.slow"),
        (20, Delivery("mp3"), None, "cpu.slow"),
        (1, Delivery("mp3"), "s3://bucket", "cpu"),
    ],
)
def test_only_quick_assembly_takes_a_batchs_place(minutes, delivery, storage_url, queue):
    is_copied = delivery.is_plain_wav and storage_url is None
    assert assembly_queue(60 * minutes, is_copied=is_copied) == queue
