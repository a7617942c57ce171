import pytest

from store import tables

TURNS = ["“Is it far?”", "“A mile.”", "“Uphill?”", "“All the way.”", "“Then we rest.”"]
OPENING = "Ann and Mary walked on. Ann was tired, and so was Mary."
BOOK = "\n\n".join([OPENING, *TURNS, "# Two", "“Good day,” said Tom."])


@pytest.fixture(autouse=True)
def _tone_is_cast(environment):
    environment["RHAPSODE_CAST__VOICES__TONE"] = '{"female": ["low"], "male": ["high"]}'


class Project:
    def __init__(self, service, **fields):
        self.service, self.http = service, service.http
        job = service.post_book(f"# One\n\n{BOOK}", "walk.md", voice="low", **fields).json()
        self.path = f"/v1/projects/{job['project']}"

    def turns(self):
        lines = self.http.get(f"{self.path}/lines").json()["data"]
        return [line for line in lines if line["text"] in TURNS]

    def set_speaker(self, turn, speaker):
        path = f"{self.path}/lines/{self.turns()[turn]['id']}"
        assert self.http.patch(path, json={"speaker": speaker}).status_code == 200

    def render(self, **options):
        response = self.http.post(f"{self.path}/render", json=options)
        assert response.status_code == 202, response.text
        job = response.json()["id"]
        return {s.source: s.voice for s in self.service.rows(tables.segments) if s.job_id == job}


@pytest.mark.parametrize(("first", "second"), [("Ann", "Mary"), ("Mary", "Ann")])
def test_set_speakers_win_settle_their_neighbours_and_outlast_a_new_version(service, first, second):
    project = Project(service, full_cast=True)
    guessed = project.turns()
    assert all(line["speaker_confidence"] < 0.85 for line in guessed)
    project.set_speaker(1, second)
    project.set_speaker(2, first)
    settled = project.turns()
    assert [line["speaker"] for line in settled] == [first, second, first, second, first]
    assert [line["speaker_confidence"] for line in settled[1:3]] == [None, None]
    assert settled[3]["speaker_confidence"] > guessed[3]["speaker_confidence"]
    assert settled[3]["version"] == guessed[3]["version"]
    assert project.render(cast=[f"{second}=high"])["“A mile.”"] == "high"

    files = {"file": ("walk.md", f"# One\n\n{BOOK} He left.")}
    assert project.http.post(f"{project.path}/manuscript", files=files).json()["conflicts"] == []
    again = [(line["id"], line["speaker"]) for line in project.turns()]
    assert again == [(line["id"], line["speaker"]) for line in settled]


def test_a_project_can_be_given_a_full_cast_later_and_then_has_a_cast_file(service):
    project = Project(service)
    assert project.http.get(f"{project.path}/cast").json()["error"]["code"] == "project_uncast"
    voices = project.render(full_cast=True)
    assert (voices["“Good day,”"], voices["said Tom."]) == ("high", "low")
    assert "Tom,,male,high," in project.http.get(f"{project.path}/cast").text


def test_a_full_cast_that_is_switched_off_leaves_nobody_uncast(service):
    project = Project(service, full_cast=True)
    assert set(project.render(full_cast=False).values()) == {"low"}
    assert service.job(project.http.get(project.path).json()["job"])["attention"] == []
