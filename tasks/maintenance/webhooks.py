"""Sends webhook events, signed as Standard Webhooks specifies."""

import base64
import hmac
import logging
import threading
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from http import HTTPStatus

from books.fetching.fetch import FetchError, post
from configs.logs import about_job
from store.errors import StoreUnavailableError
from store.webhooks import Webhook, claim_due_webhook, record_attempt, signing_secrets
from tasks.backends import Backends

POLL_SECONDS = 0.5
# One owner's stalled receiver must not hold up the others'.
SENDERS, SENDERS_PER_OWNER = 64, 8
RECORDING_SECONDS = 10
MAX_RETRY_AFTER_SECONDS = 3600

log = logging.getLogger(__name__)


class WebhookSender:
    def __init__(self, backends: Backends) -> None:
        self._db = backends.db
        self._settings = backends.settings.webhooks
        self._fetch = backends.settings.fetch.model_copy(
            update={"timeout_seconds": self._settings.timeout_seconds}
        )
        self._lock = threading.Lock()
        self._senders: Counter[str] = Counter()

    def send_due(self) -> list[threading.Thread]:
        """Send each due event in a thread, which then goes on to others that are due."""
        threads = []
        while webhook := self._claim():
            threads.append(threading.Thread(target=self._work, args=[webhook], daemon=True))
            threads[-1].start()
        return threads

    def _claim(self) -> Webhook | None:
        with self._lock:
            if self._senders.total() >= SENDERS:
                return None
            busy = [owner for owner, count in self._senders.items() if count >= SENDERS_PER_OWNER]
            webhook = claim_due_webhook(
                self._db, self._fetch.timeout_seconds + RECORDING_SECONDS, busy
            )
            if webhook is not None:
                self._senders[webhook.owner] += 1
            return webhook

    def _work(self, webhook: Webhook | None) -> None:
        with suppress(StoreUnavailableError):  # It falls due again by itself.
            while webhook is not None:
                try:
                    with about_job(webhook.job_id):
                        self._send(webhook)
                finally:
                    with self._lock:
                        self._senders[webhook.owner] -= 1
                webhook = self._claim()

    def _send(self, webhook: Webhook) -> None:
        waits = self._settings.retry_seconds
        wait = waits[webhook.attempt - 1] if webhook.attempt <= len(waits) else None
        headers = _signed_headers(webhook, signing_secrets(self._db, webhook.owner))
        error = None
        try:
            response = post(webhook.url, headers, webhook.body.encode(), self._fetch)
        except FetchError as failure:
            error = f"Cannot send it: {failure}."
        except Exception:  # Otherwise the event would be retried for ever.
            log.exception("Sending a webhook went wrong.")
            error = "Cannot send it. The service's log has the cause."
        else:
            retry_after = response.headers.get("Retry-After", "")
            if not response.is_success:
                error = f"The receiver answered {response.status_code}."
            if response.is_success or response.status_code == HTTPStatus.GONE:
                wait = None
            elif wait is not None and retry_after.isdecimal():
                wait = max(wait, min(float(retry_after), MAX_RETRY_AFTER_SECONDS))
        record_attempt(self._db, webhook, error, wait)
        facts = {"event": webhook.id, "attempt": webhook.attempt, "retry_seconds": wait}
        if error is None:
            log.info("Delivered a webhook.", extra=facts)
        else:
            log.warning("A webhook failed. %s", error, extra=facts)


def _signed_headers(webhook: Webhook, secrets: Sequence[str]) -> dict[str, str]:
    timestamp = str(int(webhook.sent_at.timestamp()))
    signed = f"{webhook.id}.{timestamp}.{webhook.body}".encode()
    keys = [base64.b64decode(secret.removeprefix("whsec_")) for secret in secrets]
    digests = [base64.b64encode(hmac.digest(key, signed, "sha256")).decode() for key in keys]
    return {
        "Content-Type": "application/json",
        "webhook-id": webhook.id,
        "webhook-timestamp": timestamp,
        "webhook-signature": " ".join(f"v1,{digest}" for digest in digests),
    }
