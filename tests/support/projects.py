"""A project as its owner uses it, over the API."""


class Edited:
    def __init__(self, service, content, **fields):
        self.service, self.http = service, service.http
        self.first_job = service.book(content, **fields)
        self.id = service.job(self.first_job)["project"]
        self.path = f"/v1/projects/{self.id}"

    def get(self, part="", **params):
        return self.http.get(self.path + part, params=params).raise_for_status().json()

    def lines(self, **params):
        return self.get("/lines", **params)["data"]

    def texts(self):
        return [line["text"] for line in self.lines()]

    def url(self, start):
        """Return the path of the first line whose text starts so."""
        line = next(line for line in self.lines() if line["text"].startswith(start))
        return f"{self.path}/lines/{line['id']}"

    def change(self, start, **fields):
        return self.http.patch(self.url(start), json=fields).raise_for_status().json()

    def act(self, start, action, **fields):
        return self.http.post(f"{self.url(start)}/{action}", json=fields).raise_for_status().json()

    def add(self, text, **place):
        place = {side: self.url(start).rpartition("/")[2] for side, start in place.items()}
        return self.http.post(f"{self.path}/lines", json={"text": text, **place}).raise_for_status()

    def revise(self, content, name="book.csv", **fields):
        files = {"file": (name, content)}
        response = self.http.post(f"{self.path}/manuscript", files=files, data=fields)
        return response.raise_for_status().json()

    def cost(self, **options):
        response = self.http.post(f"{self.path}/render", json={"dry_run": True, **options})
        return response.raise_for_status().json()

    def render(self, **options):
        """Render it to the end, and return the job's id."""
        response = self.http.post(f"{self.path}/render", json=options or None)
        assert response.status_code == 202, response.text
        self.service.finish_proofing()
        job = self.service.job(response.json()["id"])
        assert (job["status"], job["project"]) == ("succeeded", self.id), job
        return job["id"]
