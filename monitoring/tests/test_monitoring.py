"""Real traffic, through redis_exporter and Prometheus, to the alerts and the dashboard."""

import json
import re
import subprocess
from contextlib import ExitStack
from pathlib import Path
from urllib.parse import urlencode
from urllib.request import ProxyHandler, build_opener

import pytest
from servers import Server, eventually, free_port

MONITORING = Path(__file__).parent.parent
DASHBOARD = json.loads((MONITORING / "dashboard.json").read_text())
QUERIES = [target["expr"] for panel in DASHBOARD["panels"] for target in panel["targets"]]
ODD_PATTERN = b'a,b="c"\n%\xff:*'


class Prometheus:
    def __init__(self, address):
        self.address = address

    def get(self, path, **params):
        url = f"http://{self.address}/api/v1/{path}?{urlencode(params)}"
        with build_opener(ProxyHandler({})).open(url, timeout=30) as response:
            return json.load(response)["data"]

    def query(self, expression):
        result = self.get("query", query=expression)["result"]
        return [(sample["metric"], float(sample["value"][1])) for sample in result]

    def alerts(self):
        """Those that fire, and those that will if their cause lasts."""
        alerts = self.get("alerts")["alerts"]
        return {(alert["labels"]["alertname"], alert["labels"].get("guard")) for alert in alerts}

    def await_evaluations(self):
        """Waits until the rules have seen all that has been scraped so far."""
        seen = set()

        def evaluated_twice_more():
            seen.add(self.get("rules")["groups"][0]["lastEvaluation"])
            return len(seen) > 2

        eventually("the rules are evaluated", evaluated_twice_more)

    def await_value(self, expression, expected):
        eventually(
            f"{expression} is {expected}",
            lambda: [value for _, value in self.query(expression)] == [expected],
        )


@pytest.fixture(scope="module")
def stack():
    with ExitStack() as stack:
        yield stack


def spawn(stack, *command):
    process = stack.enter_context(subprocess.Popen(command))
    stack.callback(process.kill)


def watch(stack, server, folder):
    """Runs the shipped configuration, with only its address and intervals changed."""
    exporter, address = (f"127.0.0.1:{free_port()}" for _ in range(2))
    config = (MONITORING / "prometheus.yml").read_text()
    config = config.replace("127.0.0.1:9121", exporter).replace("15s", "500ms")
    (folder / "prometheus.yml").write_text(config)
    (folder / "alerts.yml").symlink_to(MONITORING / "alerts.yml")
    spawn(
        stack,
        "prometheus-redis-exporter",
        f"--redis.addr=redis://127.0.0.1:{server.port}",
        f"--web.listen-address={exporter}",
        f"--script={MONITORING}/cacheguard.lua",
    )
    spawn(
        stack,
        "prometheus",
        f"--config.file={folder}/prometheus.yml",
        f"--storage.tsdb.path={folder}/data",
        f"--web.listen-address={address}",
        "--log.level=warn",
    )
    return Prometheus(address)


@pytest.fixture(scope="module")
def server(stack, tmp_path_factory):
    server = Server(tmp_path_factory.mktemp("server"))
    stack.callback(server.kill)
    return server


@pytest.fixture(scope="module")
def prometheus(stack, server, tmp_path_factory):
    """Watches a server whose limits are reached and whose filters are in trouble."""

    def read(key):
        return server.run("CACHE.GETORLOCK", key, "LEASE", "10m")[2]

    server.run("CACHE.GUARD", "*", "MAXLOADS", 2)
    server.run("CACHE.GUARD", "slow:*", "MAXLOADS", 1)
    server.run("CACHE.GUARD", "lost:*", "FILTER", "missing")
    server.run("CACHE.GUARD", "item:*", "FILTER", "items", "VERIFY", 100)
    server.run("CACHE.GUARD", ODD_PATTERN)
    server.run("BF.ADD", "items", 1)
    server.run("BF.SEAL", "items")
    server.run("CACHE.GUARD", "open:*", "FILTER", "unsealed")
    server.run("BF.ADD", "unsealed", 1)
    server.run("CACHE.GUARD", "copy:*", "FILTER", "copied")
    server.run("COPY", "items", "copied")
    read("slow:1")

    # Prometheus must see the counters at zero to see them rise.
    prometheus = watch(stack, server, tmp_path_factory.mktemp("prometheus"))
    prometheus.await_value("cacheguard_loaded", 1)
    server.run("CACHE.SET", "item:2", read("item:2"), "unannounced")
    server.run("CACHE.SETNULL", "lost:1", read("lost:1"))
    server.run("CACHE.INVALIDATE", "item:3")
    server.run("CACHE.GET", "item:3")
    for key in ("item:2", "item:2", "lost:1", "other", "slow:2"):
        read(key)
    prometheus.await_value('cacheguard_replies_total{status="limited"}', 1)
    return prometheus


def test_the_alert_rules_pass_their_own_tests():
    subprocess.run(["promtool", "check", "config", MONITORING / "prometheus.yml"], check=True)
    subprocess.run(["promtool", "test", "rules", MONITORING / "tests/alerts.yml"], check=True)


@pytest.mark.parametrize("guard", [None, "*", "slow:*", "lost:*", "item:*"])
def test_every_statistic_arrives_with_its_value(prometheus, server, guard):
    reply = server.run("CACHE.STATS", *([guard] if guard else []))
    expected = {field: float(value) for field, value in zip(reply[::2], reply[1::2], strict=True)}
    arrived = {}
    for labels, value in prometheus.query(f'{{__name__=~"cacheguard_.*",guard="{guard or ""}"}}'):
        field = re.sub(r"^cacheguard_(guard_)?|_total$", "", labels["__name__"])
        arrived[labels.get("status", field)] = value
    arrived.pop("loaded", None)
    assert arrived == expected


def test_any_pattern_makes_a_label(prometheus):
    guards = {labels["guard"] for labels, _ in prometheus.query("cacheguard_guard_waiters")}
    assert guards == {"*", "slow:*", "lost:*", "item:*", "open:*", "copy:*", 'a,b="c"%0A%25%FF:*'}


def test_the_alerts_see_the_trouble_and_nothing_else(prometheus):
    expected = {
        ("CacheguardFilterUnusable", "lost:*"),
        ("CacheguardFilterUnusable", "open:*"),
        ("CacheguardFilterSuspect", "copy:*"),
        ("CacheguardRowsHealed", "item:*"),
        ("CacheguardLoadsAtLimit", "slow:*"),
        ("CacheguardLoadsAtLimit", "*"),
        ("CacheguardRequestsLimited", "slow:*"),
    }
    eventually("the alerts are raised", lambda: prometheus.alerts() == expected)


def test_a_healthy_server_under_a_flood_raises_nothing_and_nor_does_its_replica(
    stack, tmp_path_factory
):
    server, replica = (Server(tmp_path_factory.mktemp("healthy")) for _ in range(2))
    stack.callback(server.kill)
    stack.callback(replica.kill)
    server.run("CACHE.GUARD", "item:*", "FILTER", "items")
    server.run("BF.RESERVE", "items", 1e-15, 10)
    server.run("BF.ADD", "items", 1)
    server.run("BF.SEAL", "items")
    replica.run("REPLICAOF", "127.0.0.1", server.port)
    of_primary, of_replica = (
        watch(stack, node, tmp_path_factory.mktemp("prometheus")) for node in (server, replica)
    )
    of_primary.await_value("cacheguard_filter_sealed", 1)
    of_replica.await_value("cacheguard_filter_suspect", 1)

    checks = 0
    for made_up in range(1000):
        key = f"item:x{made_up}"
        if token := server.run("CACHE.GETORLOCK", key)[2]:
            checks += server.run("CACHE.SETNULL", key, token)
    assert checks > 0
    of_primary.await_value("cacheguard_fills_total", checks)
    for prometheus in (of_primary, of_replica):
        prometheus.await_evaluations()
        assert prometheus.alerts() == set()


@pytest.mark.parametrize("query", QUERIES, ids=range(len(QUERIES)))
def test_each_dashboard_query_has_data(prometheus, query):
    query = re.sub(r"\$(instance|guard)", ".*", query).replace("$__rate_interval", "10m")
    samples = prometheus.query(query)
    assert samples
    assert all(value >= 0 for _, value in samples)


def test_each_dashboard_variable_has_choices(prometheus):
    for variable in DASHBOARD["templating"]["list"][1:]:
        metric, label = re.fullmatch(r"label_values\((\w+), (\w+)\)", variable["query"]).groups()
        assert prometheus.get(f"label/{label}/values", **{"match[]": metric})


def test_a_server_without_the_module_is_noticed(stack, tmp_path):
    server = Server(tmp_path, module=False)
    stack.callback(server.kill)
    watch(stack, server, tmp_path).await_value('ALERTS{alertname="CacheguardNotLoaded"}', 1)
