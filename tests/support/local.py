"""The service inside the test's own process, with its trainer stepped by hand."""

from fastapi.testclient import TestClient

from service.http.app import create_app
from service.runtime import Service
from service.settings import Settings
from service.trainer.trainer import Trainer
from tests.support.counts import START, messages

NOW = 1_800_000_000.0


class LocalService:
    """Keywords are settings. Wall time is `now`, which stands still."""

    def __init__(self, folder, **settings):
        self.now = NOW
        self.settings = Settings(_env_file=None, data_dir=folder, **settings)
        self.service = Service(self.settings, clock=lambda: self.now)
        self.http = TestClient(create_app(self.service), base_url="http://127.0.0.1")
        self._trainer = None

    @property
    def trainer(self):
        if self._trainer is None:
            service, epoch = self.service, self.service.leadership.contend()
            self._trainer = Trainer(self.settings, service.store, service.fleet.calendar, epoch)
        return self._trainer

    def send(self, ids, grid, first=START):
        assert self.post("/counts", messages(ids, grid, first))["rejected"] == []

    def train(self):
        while self.trainer.step():
            pass

    def settle(self):
        self.train()
        self.service.sync()
        self.service.board.renew(self.service.board.superseded)

    def publish(self):
        self.service.publisher.publish(self.service.leadership.contend())

    def get(self, path, **params):
        return _json(self.http.get(path, params=params))

    def post(self, path, body=None):
        return _json(self.http.post(path, json=body))

    def put(self, path, body=None):
        return _json(self.http.put(path, json=body))

    def predict(self, segment_id, **params):
        return self.get("/predict", segment_id=segment_id, **params)

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.service.close()


def _json(response):
    assert response.is_success, response.text
    return response.json()
