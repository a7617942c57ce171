"""A program written against a release keeps working."""

from typing import Literal

import click
import pytest
from fastapi import FastAPI
from pydantic import Field, create_model

from tests.upgrades import surface
from tests.upgrades.breaking import breaks


def test_nothing_released_is_broken_and_all_that_is_new_is_recorded(service):
    today = surface.of_today(service.http.get("/openapi.json").json())
    assert breaks(surface.recorded(), today) == []
    assert today == surface.recorded(), "Run: pytest tests/upgrades/record.py"


def route_with(takes, gives):
    app, order, answer = FastAPI(), create_model("Order", **takes), create_model("Answer", **gives)

    @app.post("/jobs")
    def submit(body: order) -> answer: ...

    return dict(surface.routes(app.openapi()))


@pytest.mark.parametrize(
    ("then", "now", "if_sent", "if_read"),
    [
        ({"a": int}, {"b": (int, 1)}, ["is gone"], ["is gone"]),
        ({}, {"a": int}, ["is new and required"], []),
        ({}, {"a": (create_model("Inner", b=int), None)}, [], []),
        ({"a": (int, None)}, {"a": int}, ["has become required"], []),
        ({"a": int}, {"a": (int, 1)}, [], ["may now be absent"]),
        ({"a": (int, 1)}, {"a": (int, 2)}, ["has another default"], []),
        ({"a": int}, {"a": int | None}, [], ["may now be null"]),
        ({"a": list[int | str]}, {"a": list[int]}, ["no longer takes string"], []),
        ({"a": Literal[1, 2]}, {"a": Literal[1, 2, 3]}, [], []),
        ({"a": Literal[1, 2]}, {"a": Literal[1]}, ["takes fewer values"], ["is no longer ever 2"]),
        ({"a": (int, Field(le=4))}, {"a": (int, Field(le=3))}, ["has a tighter maximum"], []),
        ({"a": (int, Field(ge=4))}, {"a": (int, Field(ge=3))}, [], []),
    ],
)
def test_a_change_to_a_field_breaks_by_the_way_that_it_travels(then, now, if_sent, if_read):
    sent = breaks(route_with(then, {}), route_with(now, {}))
    read = breaks(route_with({}, then), route_with({}, now))
    assert [[each.partition(": ")[2] for each in found] for found in (sent, read)] == [
        if_sent,
        if_read,
    ]


def test_a_command_breaks_when_a_spelling_or_a_choice_goes():
    def command(spellings, choices):
        option = click.Option(spellings, type=click.Choice(choices))
        return dict(surface.commands(click.Command("say", params=[option]), "say"))

    short, long = command(["--format"], ["wav"]), command(["-f", "--format"], ["wav", "mp3"])
    assert breaks(short, long) == []
    assert breaks(long, short) == ["say > -f: is gone", "say > --format: takes fewer values"]
