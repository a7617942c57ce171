import time
from contextlib import suppress

import httpx2

from configs.errors import SetupError
from rhapsode.local.home import Holder
from rhapsode.local.host import Host

WAIT_SECONDS = 0.05
PATIENCE_SECONDS = 120


class HomeTransport(httpx2.BaseTransport):
    """Sends each request to whoever runs the home's service, and runs it here if nobody does."""

    def __init__(self, host: Host) -> None:
        self._host = host
        self._holder: Holder | None = None
        self._transport = httpx2.BaseTransport()

    def handle_request(self, request: httpx2.Request) -> httpx2.Response:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while time.monotonic() < deadline:
            if holder := self._find_holder():
                if holder != self._holder:
                    self._attach(holder)
                with suppress(httpx2.ConnectError):
                    return self._transport.handle_request(request)
            time.sleep(WAIT_SECONDS)  # It is starting or stopping.
        raise SetupError(
            "Another Rhapsode process holds this RHAPSODE_HOME and does not answer. "
            "End it, or use another home."
        )

    def close(self) -> None:
        self._transport.close()

    def _find_holder(self) -> Holder | None:
        home = self._host.home
        holder = home.answering_holder()
        known = self._holder or holder
        if known is None or known.stores_digest == home.stores_digest:
            self._host.take_what_is_free()
            holder = holder or home.answering_holder()
        elif holder is None or holder.stores_digest != known.stores_digest:
            raise SetupError(
                "The service that this command was using has ended, and kept its jobs in another "
                "database. Start it again, or set the same RHAPSODE_*_URL variables here."
            )
        return holder

    def _attach(self, holder: Holder) -> None:
        home = self._host.home
        if home.has_own_stores and holder.stores_digest != home.stores_digest:
            raise SetupError(
                f"This home's service (process {holder.pid}) uses another database or storage. "
                "Stop it, or set another RHAPSODE_HOME."
            )
        if holder.settings_digest != home.settings_digest:
            self._host.warn(
                f"This home's service (process {holder.pid}) runs with other settings, and they "
                "apply. To use your own, stop it or set another RHAPSODE_HOME."
            )
        self._transport.close()
        # There is no TLS on the socket, and loading certificates takes time.
        self._transport = httpx2.HTTPTransport(uds=holder.socket_path, verify=False)
        self._holder = holder
