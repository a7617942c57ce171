import httpx2
import pytest

from rhapsode import Client


@pytest.fixture
def client_through(service):
    """A client whose requests reach the service through `meddle(request, response)`."""

    def make(meddle=lambda request, response: response, **options):
        def handle(request):
            answer = service.http.request(
                request.method, str(request.url), content=request.read(), headers=request.headers
            )
            return meddle(request, httpx2.Response(answer.status_code, content=answer.content))

        return Client(transport=httpx2.MockTransport(handle), **options)

    return make
