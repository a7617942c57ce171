import socket
from contextlib import closing

from service import server
from tests.support.waiting import PATIENCE_SECONDS

SLOW_UPLOAD = (
    b"POST /v1/books HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9000\r\n"
    b"Content-Type: multipart/form-data; boundary=x\r\nExpect: 100-continue\r\n\r\n"
)


def test_an_upload_that_outlasts_a_stop_is_told_to_retry(backends, monkeypatch, caplog):
    monkeypatch.setattr(server, "FINISH_REQUESTS_SECONDS", 0.2)
    listener = socket.create_server(("127.0.0.1", 0))
    with socket.create_connection(listener.getsockname(), PATIENCE_SECONDS) as client:
        with closing(server.Server(backends)) as running:
            running.serve(listener, is_private=True)
            client.sendall(SLOW_UPLOAD)
            assert b"100 Continue" in client.recv(1000)
        response = client.makefile("rb").read()
    assert response.startswith(b"HTTP/1.1 503")
    assert b"not_ready" in response
    assert [record.message for record in caplog.records if record.exc_info] == []
