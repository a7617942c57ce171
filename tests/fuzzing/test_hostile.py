import sys

import pytest

from tests.fuzzing.hostile import HOSTILE, capped

pytestmark = pytest.mark.processes

QUICK = {name: case for name, case in HOSTILE.items() if case.is_quick}
CPU_SECONDS = 120  # It ends what would never end. No test is judged by its speed.


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux can cap another process.")
@pytest.mark.parametrize("name", QUICK)
def test_what_is_past_a_limit_is_refused_within_a_cap_on_memory(server, name):
    with capped(server.pid, CPU_SECONDS):
        response = server.http.post(**QUICK[name].request())
    assert response.status_code in (400, 413)
    assert QUICK[name].says in response.text
