from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from rhapsode.client import Client


class Subcommands(click.Group):
    """Runs `list` if no subcommand is named, and lets options stand before the subcommand too."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if not args or (args[0].startswith("-") and args[0] not in ctx.help_option_names):
            name = next((arg for arg in args if arg in self.commands), None)
            rest = list(args)
            if name is not None:
                rest.remove(name)
            args = [name or "list", *rest]
        return super().parse_args(ctx, args)


def connect(workers: int | None = 0, **service: Any) -> AbstractContextManager["Client"]:
    from rhapsode.cli import connection

    return connection.connect(**service, workers=workers)
