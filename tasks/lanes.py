"""Whether a chapter is assembled between two batches, or on the slow lane."""

from configs.devices import CPU, CPU_SLOW
from configs.settings import Settings
from models.audio.formats import Delivery

# This much audio takes less time than a batch: if it is encoded, and if it is only copied on disk.
ENCODED_SECONDS, COPIED_SECONDS = 120, 1800


def assembly_queue(audio_seconds: float, delivery: Delivery, settings: Settings) -> str:
    is_plain = delivery.format == "wav" and not (delivery.master or delivery.sample_rate)
    most = COPIED_SECONDS if is_plain and settings.storage_url is None else ENCODED_SECONDS
    return CPU if audio_seconds <= most else CPU_SLOW
