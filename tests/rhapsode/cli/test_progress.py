import click

from rhapsode.cli.progress import Wait
from rhapsode.cli.terminal import WORKERS_ARE_STARTING


def test_nobody_is_told_to_start_a_worker_that_is_starting(monkeypatch):
    wait, starting = Wait(), {"cpu.slow"}
    monkeypatch.setattr("rhapsode.cli.progress.EXPLAIN_WAIT_AFTER_SECONDS", 0)
    with click.Context(click.Command("render")) as context:
        context.meta[WORKERS_ARE_STARTING] = lambda: bool(starting)
        assert wait.explain("a cuda worker") == "Starting the workers"
        starting.clear()
        assert wait.explain("a cuda worker") == "Waiting for a cuda worker"
        assert wait.explain(None) is None
