"""TLS and SASL on a real broker, and keeping secrets out of what the service says."""

import json
import subprocess

import numpy as np
import pytest

from service.kafka.settings import KafkaSettings
from tests.support import postgres as postgresql
from tests.support.broker import Broker, can_run
from tests.support.counts import messages
from tests.support.processes import Server, eventually, free_port, require, roadcast

PASSWORD, KEY_PASSWORD = "kafka-secret-91ab", "key-secret-77c0"
SCRAM = ("SCRAM-SHA-256", "SCRAM-SHA-512")
COUNT = json.dumps(messages(["a"], np.array([[7.0]]))[0]).encode()


def certificate(folder, name, *options):
    new_key = [
        "-newkey",
        "ec",
        "-pkeyopt",
        "ec_paramgen_curve:prime256v1",
        "-keyout",
        f"{name}.key",
    ]
    command = ["openssl", "req", "-x509", *new_key, "-out", f"{name}.pem", "-subj", f"/CN={name}"]
    subprocess.run([*command, *options], cwd=folder, check=True, capture_output=True)
    return folder / f"{name}.pem", folder / f"{name}.key"


@pytest.fixture(scope="module")
def secured(tmp_path_factory):
    """The broker, and a function that gives fresh settings for one of its listeners."""
    require(can_run(), "Java 17 and Maven, to run Apache Kafka")
    folder = tmp_path_factory.mktemp("secured")
    server = certificate(folder, "broker", "-nodes", "-addext", "subjectAltName=IP:127.0.0.1")
    client = certificate(folder, "client", "-passout", f"pass:{KEY_PASSWORD}")
    (folder / "keystore.pem").write_text("".join(path.read_text() for path in server))
    ports = {protocol: free_port() for protocol in ("SSL", "SASL_SSL", "SASL_PLAINTEXT")}
    security = "org.apache.kafka.common.security"
    properties = {
        "extra_listeners": "".join(f",{name}://127.0.0.1:{port}" for name, port in ports.items()),
        "listener.security.protocol.map": ",".join(
            ["CONTROLLER:PLAINTEXT", *(f"{name}:{name}" for name in ("PLAINTEXT", *ports))]
        ),
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": folder / "keystore.pem",
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": client[0],
        "listener.name.ssl.ssl.client.auth": "required",
        "sasl.enabled.mechanisms": ",".join(["PLAIN", *SCRAM]),
    }
    for listener in ("listener.name.sasl_ssl", "listener.name.sasl_plaintext"):
        plain = f'{security}.plain.PlainLoginModule required user_roadcast="{PASSWORD}";'
        properties[f"{listener}.plain.sasl.jaas.config"] = plain
        for mechanism in SCRAM:
            scram = f"{security}.scram.ScramLoginModule required;"
            properties[f"{listener}.{mechanism.lower()}.sasl.jaas.config"] = scram

    def settings(protocol):
        own = {"kafka_username": "roadcast", "kafka_password": PASSWORD}
        if protocol == "SSL":
            own = {
                "kafka_cert_file": client[0],
                "kafka_key_file": client[1],
                "kafka_key_password": KEY_PASSWORD,
            }
        return broker.fresh_settings(partitions=1) | {
            "kafka_bootstrap": f"127.0.0.1:{ports[protocol]}",
            "kafka_security_protocol": protocol,
            "kafka_ca_file": server[0],
            **own,
        }

    users = [f"{mechanism}=[name=roadcast,password={PASSWORD}]" for mechanism in SCRAM]
    with Broker(folder, scram=users, **properties) as broker:
        yield broker, settings


@pytest.mark.parametrize(
    ("protocol", "mechanism", "codec"),
    [
        ("SSL", "PLAIN", "gzip"),
        ("SASL_SSL", "PLAIN", "snappy"),
        ("SASL_SSL", "SCRAM-SHA-512", "zstd"),
        ("SASL_PLAINTEXT", "SCRAM-SHA-256", "none"),
    ],
)
def test_counts_come_in_and_forecasts_go_out(secured, consuming, protocol, mechanism, codec):
    broker, settings = secured[0], secured[1](protocol)
    broker.send(settings["kafka_counts_topic"], [COUNT])
    with consuming(**settings, kafka_sasl_mechanism=mechanism, kafka_compression=codec) as local:
        eventually(lambda: local.http.get("/predict?segment_id=a").is_success)
        local.publish()
    assert [record.key for record in broker.read(settings["kafka_forecasts_topic"])] == [b"a"]


@pytest.mark.parametrize("mistake", ["unknown authority", "another host name"])
def test_a_broker_that_cannot_prove_who_it_is_is_not_used(secured, consuming, caplog, mistake):
    settings = secured[1]("SASL_SSL")
    if mistake == "unknown authority":
        del settings["kafka_ca_file"]
    else:
        settings["kafka_bootstrap"] = settings["kafka_bootstrap"].replace("127.0.0.1", "localhost")
    with consuming(**settings) as local:
        eventually(lambda: "certificate verify failed" in caplog.text, seconds=60)
        assert local.get("/status")["broker_up"] is False


def test_a_wrong_password_is_explained_and_no_secret_is_ever_shown(secured, postgres, tmp_path):
    secrets = {
        "kafka_password": "wrong-secret-3d2e",
        "api_token": "api-secret-0b8f",
        "schema_registry_password": "registry-secret-c4d1",
    }
    settings = secured[1]("SASL_SSL") | postgres.fresh_settings() | secrets
    options = {"read_tokens": "wall:read-secret-e6a9", "log_level": "debug", "log_format": "json"}
    with Server(tmp_path, **settings, **options) as server:
        eventually(lambda: "user and password right?" in server.log)
        said = server.http.get("/status", headers={"Authorization": "Bearer guess-secret-1"}).text
        server.http.headers["Authorization"] = "Bearer read-secret-e6a9"
        postgres.stop()
        try:
            eventually(lambda: not server.get("/status")["store_up"])
            for path in ("/metrics", "/status", "/events", "/openapi.json"):
                said += server.http.get(path).text
        finally:
            postgres.start()
        assert server.stop() == 0
    assert "-secret-" in postgresql.PASSWORD
    assert "-secret-" not in said + server.log
    lines = [json.loads(line) for line in server.log.splitlines()]
    assert all({"time", "level", "logger", "message"} <= line.keys() for line in lines)


@pytest.mark.parametrize(
    ("login", "message"),
    [("roadcast:a-secret-1", "password authentication failed"), ("roadcast:a@-secret-1", "%40")],
)
def test_a_refused_database_password_is_not_repeated(postgres, tmp_path, login, message):
    url = f"postgresql://{login}@127.0.0.1:{postgres.port}/postgres"
    error = roadcast("backup", tmp_path / "out", check=False, database_url=url).stderr
    assert message in error
    assert "-secret-" not in error
    assert error.count("\n") == 1


@pytest.mark.parametrize(
    ("settings", "named"),
    [
        ({"kafka_security_protocol": "SASL_SSL"}, "ROADCAST_KAFKA_USERNAME"),
        ({"kafka_username": "u", "kafka_password": "p"}, "ROADCAST_KAFKA_SECURITY_PROTOCOL"),
        (
            {"kafka_security_protocol": "SSL", "kafka_ca_file": "absent.pem"},
            "ROADCAST_KAFKA_CA_FILE",
        ),
        (
            {"kafka_security_protocol": "SSL", "kafka_cert_file": __file__},
            "ROADCAST_KAFKA_CERT_FILE",
        ),
    ],
)
def test_settings_that_cannot_work_stop_the_start(settings, named):
    with pytest.raises(ValueError, match=named):
        KafkaSettings(kafka_bootstrap="127.0.0.1:1", **settings).client_options()
