import json

from tests.support.processes import Server, eventually, roadcast


def test_incidents_replayed_over_kafka_and_http_are_fitted_and_served(tmp_path, broker):
    file = tmp_path / "incidents.csv"
    lines = [f"Main St/{day % 3 // 2},2025-03-{day:02} 08:15:30.5" for day in range(1, 28)]
    file.write_text("\n".join(["segment_id,timestamp", *lines]))
    settings = broker.fresh_settings()
    topic, replay = settings["kafka_incidents_topic"], ["replay", file, "--incidents"]
    replay += ["--timezone", "Europe/Berlin"]
    with Server(tmp_path / "data", **settings) as server:

        def held():
            ranking = server.get("/predict/incidents")["segments"]
            return {each["segment_id"]: each["past_incidents"] for each in ranking}

        broker.send(topic, [b"not JSON"])
        roadcast(*replay, "--kafka", broker.address, kafka_incidents_topic=topic)
        eventually(lambda: held() == {"Main St/0": 18, "Main St/1": 9})
        roadcast(*replay, "--url", server.url)
        assert held() == {"Main St/0": 18, "Main St/1": 9}
        first = server.get("/incidents", segment_id="Main St/0")["incidents"][0]
        assert first == {"timestamp": "2025-03-01T07:15:30.500000Z"}
        eventually(lambda: server.get("/predict/incidents")["trained_through"])
        (notice,) = eventually(lambda: broker.read(settings["kafka_rejected_topic"]))
        assert json.loads(notice.value)["topic"] == topic
