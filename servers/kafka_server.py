"""One Apache Kafka 4 node, plain or secured."""

import shlex

from kafka import KafkaAdminClient
from kafka.admin import ACL, ACLFilter, ACLOperation, ACLPermissionType, ResourcePattern, ResourceType
from kafka.admin import ACLResourcePatternType as PatternType

from servers.certificates import Certificates
from servers.programs import KAFKA_VERSIONS, ROOT, kafka_jars, use_docker
from servers.running import Container, Process
from servers.server import Server
from servers.waiting import free_port, wait_until

IMAGE = f"apache/kafka:{KAFKA_VERSIONS[0]}"
CLUSTER_ID = "c3RyZWFtdGZpZGYtdGVzdA"
COORDINATOR_TOPICS = ("__consumer_offsets", "__transaction_state")
FOR_TESTS = {
    "group.min.session.timeout.ms": 500,
    # A killed node cannot register again until its earlier registration has lapsed.
    "broker.session.timeout.ms": 4000,
    "broker.heartbeat.interval.ms": 500,
    "log.cleaner.dedupe.buffer.size": 8 << 20,
}


def shared_properties():
    """`deploy/kafka.env`, under the names that the broker knows."""
    lines = (ROOT / "deploy" / "kafka.env").read_text().splitlines()
    pairs = (line.removeprefix("KAFKA_").split("=", 1) for line in lines if line.startswith("KAFKA_"))
    return {name.lower().replace("_", "."): value for name, value in pairs}


class KafkaServer(Server):
    """`address` is a plaintext listener.

    Clients that bootstrap from `proxy.address` stay behind that `Proxy`, which is given without a target.
    `native` rules out Docker, as does a `version` other than the default.
    """

    def __init__(self, properties=None, proxy=None, heap="1g", version=KAFKA_VERSIONS[0], native=False):
        super().__init__()
        self.version = version
        self._native = native or version != KAFKA_VERSIONS[0]
        self.properties = {**shared_properties(), **FOR_TESTS, **(properties or {})}
        self._heap = heap
        self.java_options = []
        self._controller_port = free_port()
        self._listeners = {"INTERNAL": ("PLAINTEXT", self.port, self.port)}  # protocol, port, advertised port
        self._format_options = []
        if proxy:
            proxy.target = free_port()
            self._listeners["PROXIED"] = ("PLAINTEXT", proxy.target, proxy.port)

    def admin(self):
        """A client with every right. Use it as a context manager."""
        return KafkaAdminClient(bootstrap_servers=self.address)

    def create_topic(self, name, partitions=1, configs=None):
        with self.admin() as admin:
            topic = {"num_partitions": partitions, "replication_factor": 1, "configs": configs or {}}
            admin.create_topics({name: topic}, wait_for_metadata=True)

    def create_coordinators(self):
        """Create the topics of the group and transaction coordinators now, so that they are on this node."""
        with self.admin() as admin:
            topic = {"assignments": {0: [1]}, "configs": {"cleanup.policy": "compact"}}
            admin.create_topics(dict.fromkeys(COORDINATOR_TOPICS, topic), wait_for_metadata=True)

    def leaders(self, topic):
        """The node that leads each of a topic's partitions, or -1."""
        with self.admin() as admin:
            return [partition["leader_id"] for partition in admin.describe_topics([topic])[0]["partitions"]]

    def second_broker(self, proxy=None):
        """Node 2 of this cluster, not yet started. Node 1 must be native, as a container hides its controller."""
        assert self._native
        broker = KafkaServer(self.properties, proxy, self._heap, self.version, native=True)
        listeners = broker._placement("127.0.0.1")["listeners"].partition(",")[2]  # All but the controller's.
        broker.java_options = self.java_options
        broker.properties |= {
            "node.id": 2,
            "process.roles": "broker",
            "listeners": listeners,
            "controller.quorum.voters": f"1@127.0.0.1:{self._controller_port}",
        }
        return broker

    def _launch(self):
        docker = not self._native and use_docker()
        config = self.folder / "server.properties"
        properties = {**self._placement("0.0.0.0" if docker else "127.0.0.1"), **self.properties}
        config.write_text("".join(f"{name}={value}\n" for name, value in properties.items()))

        java = ["java", f"-Xmx{self._heap}", "-XX:+UseParallelGC", "-XX:-UsePerfData"]
        java += self.java_options
        java += ["-cp", f"{'/opt/kafka/libs' if docker else kafka_jars(self.version)}/*"]
        script = "exec " + shlex.join([*java, "-Dlog4j2.level=INFO", "kafka.Kafka", str(config)])
        if not (self.folder / "data" / "meta.properties").exists():
            tool = [*java, "-XX:TieredStopAtLevel=1", "kafka.tools.StorageTool"]
            tool += ["format", "-t", CLUSTER_ID, "-c", str(config), *self._format_options]
            script = f"{shlex.join(tool)} && {script}"
        if docker:
            return Container(["sh", "-c", script], self.log, IMAGE, [port for _, port, _ in self._listeners.values()])
        return Process(["sh", "-c", script], self.log)

    def _placement(self, host):
        controller = f"127.0.0.1:{self._controller_port}"
        bound, advertised, protocols = [f"CONTROLLER://{controller}"], [], ["CONTROLLER:PLAINTEXT"]
        for name, (protocol, port, advertised_port) in self._listeners.items():
            bound.append(f"{name}://{host}:{port}")
            advertised.append(f"{name}://127.0.0.1:{advertised_port}")
            protocols.append(f"{name}:{protocol}")
        return {
            "listeners": ",".join(bound),
            "advertised.listeners": ",".join(advertised),
            "listener.security.protocol.map": ",".join(protocols),
            "controller.quorum.voters": f"1@{controller}",
            "log.dirs": self.folder / "data",
        }

    def _ready(self):
        return b"Kafka Server started" in self.log.read_bytes()


class SecuredKafkaServer(KafkaServer):
    """Refuses whatever has not been granted, except to the user `admin` and on the plaintext `address`.

    `sasl_address` takes SASL_SSL with PLAIN and SCRAM for `users`, a mapping of names to passwords.
    `mtls_address` takes the client certificate, as the user `client`.
    """

    def __init__(self, users=None, **options):
        super().__init__(**options)
        self.users = {"admin": "admin-secret", **(users or {"worker": "worker-secret"})}
        self.certificates = Certificates(self.folder)
        sasl, mtls = free_port(), free_port()
        self.sasl_address, self.mtls_address = f"127.0.0.1:{sasl}", f"127.0.0.1:{mtls}"
        self._listeners |= {"SASL": ("SASL_SSL", sasl, sasl), "MTLS": ("SSL", mtls, mtls)}
        for name, password in self.users.items():
            for bits in (256, 512):
                self._format_options += ["--add-scram", f"SCRAM-SHA-{bits}=[name={name},password={password}]"]
        accounts = " ".join(f'user_{name}="{password}"' for name, password in self.users.items())
        plain = f"org.apache.kafka.common.security.plain.PlainLoginModule required {accounts};"
        scram = "org.apache.kafka.common.security.scram.ScramLoginModule required;"
        self.properties = {
            "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
            "super.users": "User:admin;User:ANONYMOUS",
            "ssl.keystore.type": "PEM",
            "ssl.keystore.location": self.certificates.server_bundle,
            "ssl.truststore.type": "PEM",
            "ssl.truststore.location": self.certificates.ca,
            "ssl.principal.mapping.rules": "RULE:.*CN=([^,]*).*/$1/",
            "listener.name.mtls.ssl.client.auth": "required",
            "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512",
            "listener.name.sasl.plain.sasl.jaas.config": plain,
            "listener.name.sasl.scram-sha-256.sasl.jaas.config": scram,
            "listener.name.sasl.scram-sha-512.sasl.jaas.config": scram,
            **self.properties,
        }

    def sasl_settings(self, user="worker", mechanism="SCRAM-SHA-512"):
        """What to give `Settings` to connect as this user."""
        return {
            "bootstrap_server": self.sasl_address,
            "security_protocol": "SASL_SSL",
            "sasl_mechanism": mechanism,
            "sasl_username": user,
            "sasl_password": self.users[user],
            "ssl_cafile": self.certificates.ca,
        }

    def mtls_settings(self):
        return {
            "bootstrap_server": self.mtls_address,
            "security_protocol": "SSL",
            "ssl_cafile": self.certificates.ca,
            "ssl_certfile": self.certificates.client_cert,
            "ssl_keyfile": self.certificates.client_key,
        }

    def grant(self, user, resource, name, *operations, prefixed=False):
        """For example `grant("worker", "topic", "documents", "read")`. Returns once the broker enforces it."""
        kind = PatternType.PREFIXED if prefixed else PatternType.LITERAL
        pattern = ResourcePattern(ResourceType[resource.upper()], name, kind)
        with self.admin() as admin:
            for operation in operations:
                rule = (f"User:{user}", "*", ACLOperation[operation.upper()], ACLPermissionType.ALLOW, pattern)
                admin.create_acls([ACL(*rule)])
                wait_until(lambda rule=rule: admin.describe_acls(ACLFilter(*rule))[0], what="an ACL to apply")
