"""A one-node Apache Kafka on loopback. `python -m tests.support.broker` runs it on port 9092."""

import shutil
import subprocess
import tempfile
import uuid
from contextlib import suppress
from pathlib import Path

from filelock import FileLock
from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, TopicPartition

from tests.support.processes import eventually, free_port, is_listening

ROOT = Path(__file__).parents[2]
JARS = ROOT / ".cache" / "kafka"


def can_run():
    return shutil.which("java") and (any(JARS.glob("kafka_*.jar")) or shutil.which("mvn"))


def fetch_jars():
    JARS.parent.mkdir(exist_ok=True)
    with FileLock(JARS.with_suffix(".lock")):
        if not any(JARS.glob("kafka_*.jar")):
            partial = JARS.with_suffix(".partial")
            maven = ["mvn", "-q", "-B", "-f", ROOT / "deploy/kafka/pom.xml"]
            goal = ["dependency:copy-dependencies", f"-DoutputDirectory={partial}"]
            subprocess.run(maven + goal, check=True)
            partial.rename(JARS)


class Broker:
    """`properties` add to or replace the broker's own. `scram` lists users' credentials."""

    def __init__(self, folder, port=None, scram=(), **properties):
        fetch_jars()
        self.port, controller = port or free_port(), free_port()
        self.address = f"127.0.0.1:{self.port}"
        self._folder, self._process = Path(folder), None
        extra = properties.pop("extra_listeners", "")
        settings = {
            "process.roles": "broker,controller",
            "node.id": 1,
            "listeners": f"PLAINTEXT://{self.address},CONTROLLER://127.0.0.1:{controller}{extra}",
            "controller.listener.names": "CONTROLLER",
            "controller.quorum.voters": f"1@127.0.0.1:{controller}",
            "log.dirs": self._folder / "log",
            "num.partitions": 3,
            "offsets.topic.num.partitions": 1,
            "offsets.topic.replication.factor": 1,
            "transaction.state.log.replication.factor": 1,
            "transaction.state.log.min.isr": 1,
            "group.initial.rebalance.delay.ms": 0,
            **properties,
        }
        self._config = self._folder / "server.properties"
        self._config.write_text("".join(f"{key}={value}\n" for key, value in settings.items()))
        store = ["format", "-t", "Um9hZGNhc3QgYnJva2VyIQ", "-c", self._config]
        store += [f"--add-scram={credential}" for credential in scram]
        subprocess.run(_java("kafka.tools.StorageTool", *store), check=True, capture_output=True)

    def start(self):
        with (self._folder / "broker.log").open("a") as log:
            command = _java("kafka.Kafka", self._config)
            self._process = subprocess.Popen(command, stdout=log, stderr=log)
        eventually(lambda: self._process.poll() is not None or is_listening(self.port))
        assert self._process.poll() is None, (self._folder / "broker.log").read_text()
        return self

    def stop(self):
        self._process.kill()
        self._process.wait()

    def __enter__(self):
        return self.start()

    def __exit__(self, *error):
        self.stop()

    def admin(self):
        return KafkaAdminClient(bootstrap_servers=self.address)

    def fresh_settings(self, partitions=3):
        """Settings for a service with a group and topics that nothing else uses."""
        name = uuid.uuid4().hex[:8]
        kinds = ("counts", "incidents", "forecasts", "rejected")
        topics = {f"kafka_{kind}_topic": f"{name}.{kind}" for kind in kinds}
        with self.admin() as admin:
            layout = {"num_partitions": partitions, "replication_factor": 1}
            admin.create_topics(dict.fromkeys(topics.values(), layout))
        return {"kafka_bootstrap": self.address, "kafka_group": name, **topics}

    def send(self, topic, values, key=None, partition=None, **options):
        producer = KafkaProducer(bootstrap_servers=self.address, linger_ms=20, **options)
        futures = [producer.send(topic, value, key, partition=partition) for value in values]
        producer.close()
        assert all(future.succeeded() for future in futures)

    def reader(self):
        return KafkaConsumer(bootstrap_servers=self.address, auto_offset_reset="earliest")

    def read(self, topic):
        """Every record now in the topic."""
        with self.reader() as reader:
            partitions = [TopicPartition(topic, n) for n in reader.partitions_for_topic(topic)]
            reader.assign(partitions)
            ends, records = reader.end_offsets(partitions), []
            while any(reader.position(partition) < end for partition, end in ends.items()):
                records += [record for batch in reader.poll(500).values() for record in batch]
            return records


def _java(*arguments):
    quick_start = ["-Xmx512m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"]
    return ["java", *quick_start, "-cp", f"{JARS}/*", *arguments]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, Broker(scratch, 9092) as broker:
        print(f"Kafka is on {broker.address}. Ctrl-C stops it and deletes its topics.", flush=True)
        with suppress(KeyboardInterrupt):
            eventually(lambda: not is_listening(broker.port), seconds=float("inf"), every=1)
