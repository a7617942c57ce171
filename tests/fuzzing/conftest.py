import pytest

from tests.fuzzing.sealed import sealed_server


@pytest.fixture(scope="package")
def server(tmp_path_factory):
    with sealed_server(tmp_path_factory.mktemp("sealed")) as sealed:
        yield sealed
