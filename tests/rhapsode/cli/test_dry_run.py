from rhapsode.answers import Script
from rhapsode.cli.dry_run import print_script

LINE = {"row": 2, "text": "Hi.", "spoken": "Hi.", "speaker": "Ann", "voice": "low"}


def summary(capsys, chapter_count=1, title="Dusk"):
    chapter = {"title": title, "lines": [LINE], "estimated_seconds": 75}
    script = Script(
        title="The Ferry",
        author="A. Reed",
        chapters=[chapter | {"number": 3 + n} for n in range(chapter_count)],
        warnings=["Row 4: only symbols."],
        estimated_seconds=4000,
        cast=[{"speaker": "Ann", "voice": "low", "lines": 1200}],
        segments=1500,
        cached_segments=1,
        render_seconds=90,
        unknown_names=[{"name": "Zorvane", "count": 2}],
    )
    print_script(script, as_json=False)
    return capsys.readouterr()


def test_the_summary_has_chapters_cast_names_length_and_warnings(capsys):
    shown = summary(capsys)
    for line in (
        "The Ferry, by A. Reed",
        "  3  Dusk  1 line  1 min 15 s",
        "  Ann  low  1,200 lines",
        "  Zorvane  2 times",
        "About 1 h 07 min of audio in 1,500 segments, of which 1 is cached.",
        "Generating the rest would take about 1 min 30 s.",
    ):
        assert line in shown.out.splitlines()
    assert shown.err == "Warning: Row 4: only symbols.\n"


def test_a_long_list_is_cut_short_and_a_title_cannot_steer_the_terminal(capsys):
    shown = summary(capsys, 130, "Dusk\x9b2J").out
    assert (shown.count("Dusk 2J"), "and 30 more" in shown) == (100, True)
