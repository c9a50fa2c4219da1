import random
import subprocess
import sys
import tomllib

import pytest
from kafka.partitioner import murmur2

from servers.programs import ROOT
from streamtfidf.broker.config import ClientConfig
from streamtfidf.broker.partitioning import partition_of
from streamtfidf.errors import SettingError
from streamtfidf.settings import Settings


def test_options_are_typed_and_reach_only_the_clients_that_know_them():
    options = ["session.timeout.ms=9000", "check_crcs=false", "compression_type=zstd", "client_id=7", "api_version=3.9"]
    config = ClientConfig(Settings(kafka_option=options))
    member, producer, admin = config.member(), config.producer([10**6], True, "id"), config.admin()
    assert (member["session_timeout_ms"], member["check_crcs"], producer["compression_type"]) == (9000, False, "zstd")
    assert "compression_type" not in member | admin
    assert "session_timeout_ms" not in producer | admin
    assert {(each["client_id"], each["api_version"]) for each in (member, producer, admin)} == {("7", (3, 9))}


def test_a_batch_size_option_cannot_exceed_a_topics_limit():
    config = ClientConfig(Settings(kafka_option="batch_size=5000000"))
    assert config.producer([10**7, 20_000], True, "id")["batch_size"] == 20_000


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"kafka_option": "enable.auto.commit=hunter2"}, "enable_auto_commit is refused"),
        ({"kafka_option": "acks=hunter2"}, "acks is refused"),
        ({"kafka_option": "isolation_level=hunter2"}, "isolation_level is refused"),
        ({"kafka_option": "sasl_plain_password=hunter2"}, "use --sasl-password"),
        ({"kafka_option": "ssl_context=hunter2"}, "Python object"),
        ({"kafka_option": "sesion_timeout_ms=hunter2"}, "did you mean session_timeout_ms"),
        ({"kafka_option": "password hunter2="}, "must be KEY=VALUE"),
        ({"kafka_option": "linger_ms=hunter2"}, "linger_ms must be a whole number"),
        ({"kafka_option": "proxy_url=me:hunter2@proxy"}, "proxy_url must be"),
        ({"kafka_option": "sasl_oauth_token_provider=hunter2:Provider"}, "MODULE:CLASS"),
        ({"kafka_option": "heartbeat_interval_ms=60000"}, "must be below session_timeout_ms"),
        ({"kafka_option": "delivery_timeout_ms=5"}, "delivery_timeout_ms must be at least"),
        ({"sasl_password": "hunter2"}, "need --security-protocol"),
        ({"ssl_cafile": "ca.pem"}, "need --security-protocol"),
        ({"security_protocol": "SASL_SSL", "sasl_password": "hunter2"}, "needs --sasl-mechanism"),
        ({"security_protocol": "SASL_SSL", "sasl_mechanism": "PLAIN"}, "needs --sasl-username"),
        ({"security_protocol": "SSL", "ssl_cafile": "absent.pem"}, "--ssl-cafile cannot be read"),
    ],
)
def test_a_bad_setting_is_refused_by_name_without_its_value(given, message):
    with pytest.raises(SettingError, match=message) as caught:
        ClientConfig(Settings(**given))
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize(
    ("mechanism", "module", "extra"), [("AWS_MSK_IAM", "botocore", "msk"), ("GSSAPI", "gssapi", "gssapi")]
)
def test_a_mechanism_without_its_library_names_the_extra_that_has_it(mechanism, module, extra, monkeypatch):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(SettingError, match=rf"streamtfidf\[{extra}\]"):
        ClientConfig(Settings(security_protocol="SASL_SSL", sasl_mechanism=mechanism))
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
    assert extras[extra][0].startswith(module)


def test_keys_go_where_kafkas_default_partitioner_puts_them():
    generator = random.Random(1)
    for length in [*range(40), 4096]:
        key = generator.randbytes(length)
        for partitions in (1, 7, 2**31):
            assert partition_of(key, partitions) == (murmur2(key) & 0x7FFFFFFF) % partitions


def test_the_interface_does_not_import_the_client():
    code = "import sys, streamtfidf.broker.interface; sys.exit('kafka' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
