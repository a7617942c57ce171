"""The `rhapsode` command. Commands import what is heavy only when they run, so help is instant."""

import os
import signal
import sys
from importlib import import_module
from typing import Any

import click

from configs.errors import SetupError
from configs.importing import quick_imports
from models.errors import ModelUnavailableError
from rhapsode.cli.terminal import handle_interrupts
from rhapsode.errors import RhapsodeError
from store.errors import StoreUnavailableError

INTERRUPTED = 128 + signal.SIGINT
# Each command has the module that defines it, and its line in the help.
COMMANDS = {
    "adopt": ("operations", "Make this machine's storage, version and models the deployment's."),
    "batch": ("batches.commands", "Render many books at once."),
    "doctor": ("doctor", "Check the database, broker, storage, devices and models."),
    "gc": ("operations", "Remove expired jobs and unused audio."),
    "jobs": ("jobs", "List, follow and control jobs."),
    "keys": ("keys", "Create, list and revoke API keys."),
    "lexicons": ("projects", "Store lexicons for many books."),
    "migrate": ("operations", "Create the database's tables, or bring them up to date."),
    "names": ("names", "List the words that the voice would have to guess."),
    "projects": ("projects", "List, render, export and delete stored books."),
    "pull": ("operations", "Download models and voices, to work offline."),
    "render": ("speech", "Render a book."),
    "review": ("review", "List a job's flagged lines, or act on them."),
    "say": ("speech", "Say one text."),
    "script": ("manuscripts", "Write a book as a CSV, to be cast and edited."),
    "serve": ("operations", "Run the API and the dashboard."),
    "voices": ("voices", "Add, list and correct voices."),
    "worker": ("operations", "Run workers for one device, and replace any that die."),
}


class _Commands(click.Group):
    """Lists every command by its summary, and imports only the one that is run."""

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name, listed, rest = super().resolve_command(ctx, args)
        if name is None or listed is None:
            return name, listed, rest
        with quick_imports():
            return name, getattr(import_module(f"{__name__}.{COMMANDS[name][0]}"), name), rest

    def invoke(self, ctx: click.Context) -> Any:
        # Else numpy starts a thread on every core, and they spin there while the workers start.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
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


for name, (_, summary) in COMMANDS.items():
    main.add_command(click.Command(name, short_help=summary))
