import pytest
from driver import PROGRAMS, Driver
from servers import Deployment, eventually


@pytest.fixture(scope="session", params=["single", "cluster"])
def deployment(request, tmp_path_factory):
    deployment = Deployment(request.param, lambda: tmp_path_factory.mktemp("server"))
    yield deployment
    deployment.kill()


@pytest.fixture(scope="module", params=PROGRAMS)
def driver(request, deployment):
    driver = Driver(request.param, deployment)
    try:
        # Connects to every node, and lets the JVM load its classes.
        for key in "abc":
            driver.start("invalidate", key).result()
        yield driver
    finally:
        driver.stop()


class Scene:
    """A recipe, and a way to go behind its back with the same keys."""

    def __init__(self, driver, deployment):
        self.start = driver.start
        self.library = driver.library
        self.prefix = driver.prefix
        self.deployment = deployment
        self.earlier_waits = deployment.count("wait") + deployment.count("limited")

    def get(self, key, **options):
        return self.start("get", key, **options)

    def redis(self, command, key, *args):
        key = self.prefix + key
        return self.deployment.owner(key).run(command, key, *args)

    def guard(self, pattern, *options):
        self.deployment.everywhere("CACHE.GUARD", self.prefix + pattern, *options)

    def lock(self, key):
        status, _, token = self.redis("CACHE.GETORLOCK", key, "LEASE", "10m")
        assert status == "lock"
        return token

    def await_waiting(self, times=1):
        def waiting():
            return sum(map(self.deployment.count, ("wait", "limited", "waiters")))

        eventually("calls wait", lambda: waiting() >= self.earlier_waits + times)


@pytest.fixture
def scene(driver, deployment):
    deployment.everywhere("FLUSHALL")
    for node in deployment.nodes:
        node.client.config_resetstat()
        for pattern in set(node.run("CACHE.GUARDS")[::2]) - {"*"}:
            node.run("CACHE.UNGUARD", pattern)
    running = deployment.count("loads_running")
    yield Scene(driver, deployment)
    driver.hang_up()
    assert deployment.count("loads_running") <= running, "a token was not handed back"
    for node in deployment.nodes:
        assert "errorstat_MOVED" not in node.client.info("errorstats"), "a call went astray"
