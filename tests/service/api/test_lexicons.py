"""A lexicon is stored once, and used by many books."""

import pytest

from tests.support.harness import book_of
from tests.support.projects import Edited


def put(service, name, content):
    return service.http.put(f"/v1/lexicons/{name}", files={"file": ("any.csv", content)})


@pytest.mark.parametrize("backend", ["embedded", "postgres"], indirect=True)
def test_a_change_to_a_stored_lexicon_reaches_every_project_that_uses_it(service, tone):
    assert put(service, "Série", "Siobhan,Shivawn\nNiamh,Neev").json()["entry_count"] == 2
    first = Edited(service, book_of("Siobhan sang.", "Niamh wept."), stored_lexicon="SÉRIE")
    second = Edited(service, book_of("Niamh ran."), stored_lexicon="série", lexicon="Niamh,Nee-uv")
    service.finish_everything()
    assert sorted(tone.spoken) == ["Nee-uv ran.", "Neev wept.", "Shivawn sang."]

    change = {"entries": [{"word": "Niamh", "respelling": "Neve"}], "remove": ["Nobody"]}
    assert service.http.patch("/v1/lexicons/série", json=change).json()["version"] == 2
    assert (first.cost()["new_segments"], second.cost()["new_segments"]) == (1, 0)
    first.render()
    assert tone.spoken[3:] == ["Neve wept."]

    assert service.http.delete("/v1/lexicons/série").status_code == 204
    error = service.http.post(f"{first.path}/render").json()["error"]
    assert (error["code"], error["param"]) == ("lexicon_not_found", "stored_lexicon")
    assert service.http.get("/v1/lexicons").json()["data"] == []


def test_a_bad_lexicon_or_name_is_refused_and_the_stored_one_stays(service):
    stored = put(service, "house", "Niamh,Neev").json()
    assert put(service, "house", "word,ipa\nNiamh,123").json()["error"]["code"] == "invalid_lexicon"
    assert put(service, "house", "word,ipa").json()["error"]["code"] == "invalid_lexicon"
    assert put(service, "a,b", "Niamh,Neev").json()["error"]["param"] == "name"
    change = {"entries": [{"word": "Niamh", "respelling": "?"}]}
    assert service.http.patch("/v1/lexicons/house", json=change).status_code == 400
    assert service.http.get("/v1/lexicons/house").json() == stored
