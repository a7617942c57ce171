"""The `rhapsode` command. Commands import what is heavy only when they run, so help is instant."""

import os
import signal
import sys
from typing import Any

import click

from configs.errors import SetupError
from models.errors import ModelUnavailableError
from rhapsode.cli.batches.commands import batch
from rhapsode.cli.doctor import doctor
from rhapsode.cli.jobs import jobs
from rhapsode.cli.keys import keys
from rhapsode.cli.manuscripts import script
from rhapsode.cli.names import names
from rhapsode.cli.operations import adopt, gc, migrate, pull, serve, worker
from rhapsode.cli.review import review
from rhapsode.cli.speech import render, say
from rhapsode.cli.terminal import handle_interrupts
from rhapsode.cli.voices import voices
from rhapsode.errors import RhapsodeError
from store.errors import StoreUnavailableError

INTERRUPTED = 128 + signal.SIGINT


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        handle_interrupts(signal.default_int_handler)
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt:
            sys.exit(INTERRUPTED)
        except BrokenPipeError:
            raise  # Click ends quietly on this.
        except (RhapsodeError, SetupError, ModelUnavailableError, StoreUnavailableError) as error:
            raise click.ClickException(str(error)) from error
        except OSError as error:
            raise click.ClickException(
                f"Cannot use {error.filename or 'a file'}: {error.strerror or error}. "
                "Check the path, its permissions and the free space."
            ) from error


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="rhapsode", message="%(package)s %(version)s")
def main() -> None:
    """Turn text and books into speech, on this machine or on a server."""
    # Else numpy starts a thread on every core, and they spin there while the workers start.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


for command in (
    render,
    batch,
    review,
    say,
    script,
    names,
    serve,
    worker,
    jobs,
    voices,
    keys,
    pull,
    migrate,
    adopt,
    doctor,
    gc,
):
    main.add_command(command)
