"""The API on a real port and a worker, in threads of the test's process, for a real client."""

import socket
import threading
from contextlib import ExitStack, contextmanager

from openai import OpenAI

from service.server import Server


@contextmanager
def openai_client(service, queues=("cpu", "cpu.voices", "cpu.proofs")):
    stop, woken = threading.Event(), threading.Event()
    service.backends.dispatcher.wake = lambda _queues: woken.set()
    workers = [service.worker(queue) for queue in queues]

    def work():
        while woken.wait() and not stop.is_set():
            woken.clear()
            for worker in workers:
                worker.work()

    with ExitStack() as stack:
        listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        server, working = Server(service.backends), threading.Thread(target=work, daemon=True)
        server.serve(listener, is_private=False)
        stack.callback(server.close)
        working.start()
        stack.callback(working.join)
        stack.callback(woken.set)
        stack.callback(stop.set)
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/v1"
        yield stack.enter_context(OpenAI(base_url=url, api_key="any", max_retries=0))
