import pytest

from tests.support.chant import with_chant
from tests.support.servers import program
from tests.support.tone import add_mimic


@pytest.fixture
def environment(environment):
    add_mimic(environment)
    return with_chant(environment)


@pytest.fixture
def render(service, tmp_path):
    """Renders a book, and returns its job and its files by name."""
    program("ffmpeg")

    def render(content, name="book.csv", **fields):
        job_id = service.book(content, name=name, **fields)
        service.finish_everything()
        job = service.job(job_id)
        assert job["status"] == "succeeded", job["error"]
        (folder := tmp_path / job_id).mkdir()
        for name, content in service.files(job_id).items():
            (folder / name).write_bytes(content)
        return job, {output["name"]: folder / output["name"] for output in job["outputs"]}

    return render
