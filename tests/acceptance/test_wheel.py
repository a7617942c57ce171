import subprocess
import sys
import sysconfig
import venv
import zipfile

from tests.support.commands import ROOT


def test_the_wheel_alone_renders_a_book_without_torch(piper_shell):
    folder = piper_shell.folder
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    [wheel] = folder.glob("*.whl")
    # A new environment that has the wheel's files and our dependencies, but not the checkout.
    venv.create(folder / "env")
    [site] = folder.glob("env/lib/*/site-packages")
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(site)
    (site / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    for heavy in ("torch", "transformers", "whisper"):
        (site / f"{heavy}.py").write_text("raise ImportError('not in the base install')")

    book = piper_shell.write("book.csv", "chapter,text\nOne,It works.\n")
    python = folder / "env/bin/python"
    piper_shell.spawn(
        python, "-m", "rhapsode", "render", book, "-o", "out", PYTHONPATH=""
    ).ends_with(0)
    assert list(piper_shell.files("out")) == ["01-one.wav"]
