import csv
import io
from zipfile import ZipFile

BOOK = "chapter,text,pause\nFrost,Rain fell.,60\nThaw,It rose.,30\n"


def test_a_books_download_has_its_name_and_its_sheet(render, service):
    details = {"title": "Zoë's Map/2", "publisher": "=cmd()", "isbn": "0-8044-2957-X"}
    job, _ = render(BOOK, subtitles=True, **details)
    response = service.http.get(f"/v1/jobs/{job['id']}/zip")
    assert response.headers["Content-Disposition"].endswith("''zo%C3%AB-s-map-2.zip")
    sheet = ZipFile(io.BytesIO(response.content)).read("metadata.csv")
    assert sheet == service.http.get(f"/v1/jobs/{job['id']}/metadata.csv").content
    rows = list(csv.reader(io.StringIO(sheet.decode("utf-8-sig"))))
    assert {name: value for name, value, _ in rows}.items() >= {
        "Title": "Zoë's Map/2",
        "Author": "",
        "Narrator": "AI Voice",
        "Publisher": "'=cmd()",
        "ISBN": "080442957X",
        "Voices": "low (tone)",
        "Running time": "0:01:32",
    }.items()
    assert rows[-4:] == [
        ["Chapter", "Frost", "0:01:01"],
        ["Chapter", "Thaw", "0:00:31"],
        ["File", "01-frost.wav", "0:01:01"],
        ["File", "02-thaw.wav", "0:00:31"],
    ]


def test_a_speech_job_has_no_sheet(service):
    assert service.http.get(f"/v1/jobs/{service.say('Go.')}/metadata.csv").status_code == 404
