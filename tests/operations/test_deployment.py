"""The files under deploy/, and the Compose file."""

import json
import os
import re
import subprocess
import sys

import kubernetes_validate
import pytest
import yaml

from servers import KafkaServer
from servers.kafka_server import FOR_TESTS
from servers.kafka_server import IMAGE as KAFKA_IMAGE
from servers.programs import ROOT, compose_command, promtool
from servers.redis_server import IMAGE as REDIS_IMAGE
from servers.service import Service, environment
from streamtfidf.cli.commands import COMMANDS
from streamtfidf.cli.entry import build_parser
from streamtfidf.cli.sources import resolve
from streamtfidf.settings import Settings
from streamtfidf.worker.metrics import Metrics
from tests.operations.material import table_under

DEPLOY = ROOT / "deploy"
RULES = DEPLOY / "prometheus-rules.yml"
ALERTS = {rule["alert"]: rule["expr"] for rule in yaml.safe_load(RULES.read_text())["groups"][0]["rules"]}
DASHBOARD = json.loads((DEPLOY / "grafana-dashboard.json").read_text())
QUERIES = [target["expr"] for panel in DASHBOARD["panels"] for target in panel["targets"]]
MANIFESTS = [each for path in sorted(DEPLOY.glob("kubernetes/*.yaml")) for each in yaml.safe_load_all(path.read_text())]


@pytest.fixture(scope="module")
def services():
    config = subprocess.run([*compose_command(), "config", "--format", "json"], cwd=ROOT, capture_output=True)
    assert config.returncode == 0, config.stderr
    return json.loads(config.stdout)["services"]


def resolved(command, variables):
    """A misspelt variable would be ignored in silence."""
    known = {f"STREAMTFIDF_{name.upper()}" for name in Settings.options()}
    assert {name.removesuffix("_FILE") for name in variables} <= known
    return resolve(build_parser().parse_args([command]), COMMANDS[command].groups, variables)


def test_compose_starts_the_servers_that_the_tests_start(services):
    given = services["kafka"]["environment"]
    properties = {name.removeprefix("KAFKA_").lower().replace("_", "."): value for name, value in given.items()}
    native = KafkaServer()
    native.close()
    placement = native._placement("127.0.0.1").keys()
    tested = {name: value for name, value in native.properties.items() if name not in FOR_TESTS}
    assert {name: value for name, value in properties.items() if name not in placement} == tested
    assert placement <= properties.keys()
    assert (services["kafka"]["image"], services["redis"]["image"]) == (KAFKA_IMAGE, REDIS_IMAGE)
    worker = resolved("run", services["worker"]["environment"])
    assert f"INTERNAL://{worker.bootstrap_server[0]}" in properties["advertised.listeners"]


def test_compose_publishes_on_loopback_only_and_workers_can_be_scaled(services):
    assert {port["host_ip"] for service in services.values() for port in service.get("ports", [])} == {"127.0.0.1"}
    assert not services["worker"].keys() & {"ports", "container_name"}
    assert [name for name, service in services.items() if "healthcheck" not in service] == ["sample"]


def test_the_compose_dashboard_makes_itself_a_private_token_and_keeps_it(services, redis_server, tmp_path):
    service, token_file = services["dashboard"], tmp_path / "token"
    command = [word.replace("$$", "$") for word in service["entrypoint"] + service["command"]]
    here = environment({"host": "127.0.0.1", "port": 0, "token_file": token_file, "redis_url": redis_server.url})
    here["PATH"] = os.path.dirname(sys.executable) + os.pathsep + here["PATH"]
    tokens = set()
    for attempt in "ab":
        with Service(command, tmp_path / f"{attempt}.log", env=service["environment"] | here) as dashboard:
            assert dashboard.get("/healthz")[0] == 200
            tokens.add(token := token_file.read_text().strip())
            assert dashboard.get("/stats")[0] == 401
            assert dashboard.get("/stats", token)[0] not in (401, 404)
            assert token not in dashboard.output
    assert (len(tokens), token_file.stat().st_mode & 0o077) == (1, 0)


def test_manifests_fit_the_schemas():
    assert {"Deployment", "PodDisruptionBudget"} <= {manifest["kind"] for manifest in MANIFESTS}
    for manifest in MANIFESTS:
        kubernetes_validate.validate(manifest, "1.31", strict=True)


@pytest.mark.parametrize("name", ["streamtfidf-worker", "streamtfidf-dashboard"])
def test_a_pod_has_valid_settings_and_the_documented_secrets(name, tmp_path):
    own = {manifest["kind"]: manifest for manifest in MANIFESTS if manifest["metadata"]["name"] == name}
    pod = own["Deployment"]["spec"]["template"]["spec"]
    files = dict(table_under("### Kubernetes"))[f"{name.removeprefix('streamtfidf-')}-secrets/"].split(", ")
    assert set(re.findall(r"/etc/streamtfidf/([\w.-]+)", str(own["ConfigMap"]))) == set(files)
    for file in files:
        (tmp_path / file).write_text("secret\n")
    variables = {key: v.replace("/etc/streamtfidf", str(tmp_path)) for key, v in own["ConfigMap"]["data"].items()}
    assert resolved(pod["containers"][0]["args"][0], variables).redis_password == "secret"
    assert pod["enableServiceLinks"] is False


def test_every_metric_and_label_that_is_named_exists():
    metrics = Metrics()
    metrics.show(0, 0, 0, 1, {0: 0})
    families = list(metrics.registry.collect())
    labels = {sample.name: set(sample.labels) for family in families for sample in family.samples}
    for query in (*ALERTS.values(), *QUERIES, DASHBOARD["templating"]["list"][1]["query"]):
        named = set(re.findall(r"streamtfidf_\w+", query))
        assert named and named <= labels.keys(), query
        grouped = set(re.findall(r"\w+", " ".join(re.findall(r"by \((.*?)\)", query))))
        assert grouped <= {"job"}.union(*(labels[name] for name in named)), query

    documented = {f"streamtfidf_{name}" for row in table_under("Always. |\n") for name in row[0].split(", ")}
    exported = {family.name + "_total" * (family.type == "counter") for family in families}
    assert {name for name in exported if "_process_" not in name} <= documented <= exported


def test_the_manual_explains_every_alert():
    assert [row[0] for row in table_under("### Alerts")] == list(ALERTS)


def run_promtool(tmp_path, content, *arguments):
    (tmp_path / "input.yml").write_text(yaml.safe_dump(content))
    done = subprocess.run([promtool(), *arguments, tmp_path / "input.yml"], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_dashboards_queries_parse(tmp_path):
    rules = [{"record": f"q{i}", "expr": q.replace("$__rate_interval", "1m")} for i, q in enumerate(QUERIES)]
    run_promtool(tmp_path, {"groups": [{"name": "dashboard", "rules": rules}]}, "check", "rules")


# One value a minute. This worker is healthy, though it works off a backlog and refuses a few records.
HEALTHY = {
    "ready": "0 0 1+0x100",
    "oldest_unpublished_seconds": "0.2+0x100",
    "lost_offsets_total": "0+0x100",
    "lag_records": "900000-5000x100",
    "records_total": "0+10000x100",
    "dead_letters_total": "0+1x100",
    "recoveries_total": "1+0x100",
}


@pytest.mark.parametrize(
    ("alert", "series"),
    [
        (None, {}),
        ("StreamtfidfNoWorkers", {"ready": "1+0x20 stale"}),
        ("StreamtfidfNotReady", {"ready": "1+0x20 0+0x80"}),
        ("StreamtfidfUnpublishedBatch", {"oldest_unpublished_seconds": "0+60x100"}),
        ("StreamtfidfInputLost", {"lost_offsets_total": "0+0x20 7+0x80"}),
        ("StreamtfidfInputLost", {"lost_offsets_total": "7+0x100"}),
        ("StreamtfidfFallingBehind", {"lag_records": "0+5000x100"}),
        ("StreamtfidfDeadLetters", {"dead_letters_total": "0+500x100"}),
        ("StreamtfidfRecoveringOften", {"recoveries_total": "0+2x100"}),
    ],
)
def test_each_fault_fires_its_own_alert_and_no_other(alert, series, tmp_path):
    given = [{"series": f'streamtfidf_{name}{{job="j"}}', "values": v} for name, v in (HEALTHY | series).items()]
    firing = [{"labels": f'{{alertname="{alert}"}}', "value": 1}] if alert else []
    check = {"expr": 'count by (alertname) (ALERTS{alertstate="firing"})', "eval_time": "50m", "exp_samples": firing}
    test = {"interval": "1m", "input_series": given, "promql_expr_test": [check]}
    run_promtool(tmp_path, {"rule_files": [str(RULES)], "tests": [test]}, "test", "rules")
