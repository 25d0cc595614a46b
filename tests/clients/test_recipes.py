"""One scenario for every recipe. After each test, no token may be out and no call redirected."""

import os
import signal

import pytest
from driver import speaking
from servers import PATIENCE, eventually

SHORT = 0.3
LOCAL_LOADS = 4
# How many calls may block at once. On a shared connection, none.
BLOCKED_CALLS = {"jedis": 4, "go-redis": 5, "redis-py": 25, "redis-rs": 60}


def test_a_miss_is_loaded_once_and_then_served(scene):
    # In a cluster these fall on every node.
    for key in (f"item:{i}" for i in range(12)):
        assert scene.get(key).loads(key).finds({key: "tea"}).result() == {key: "tea"}
        assert scene.get(key).result() == {key: "tea"}
        assert scene.redis("CACHE.GET", key) == ["hit", "tea", 0]


@pytest.mark.parametrize("value", ["", "null", "茶 %s \0 🍵"], ids=["empty", "null", "unicode"])
def test_no_value_is_special(scene, value):
    assert scene.get("é").loads("é").finds({"é": value}).result() == {"é": value}
    assert scene.get("é").result() == {"é": value}
    assert scene.redis("CACHE.GET", "é") == ["hit", value, 0]


def test_a_missing_row_is_looked_up_once(scene):
    assert scene.get("k").loads("k").finds({}).result() == {}
    assert scene.get("k").result() == {}
    assert scene.redis("CACHE.GET", "k")[0] == "null"


def test_absent_and_invalid_ids_are_not_loaded_until_a_row_is_announced(scene):
    scene.guard("item:{}:*", "FILTER", scene.prefix + "ids:{}", "ID", "uint")
    scene.redis("BF.ADD", "ids:{7}", "1")
    scene.redis("BF.SEAL", "ids:{7}")
    new = "item:{7}:2"
    assert scene.get(new).result() == {}
    assert scene.get("item:{7}:two").result() == {}
    scene.start("invalidate", new).result()
    assert scene.get(new).loads(new).finds({new: "tea"}).result() == {new: "tea"}


def test_a_crowd_larger_than_the_pool_shares_one_load(scene):
    loader = scene.get("k").loads("k")
    crowd = [scene.get("k") for _ in range(60)]
    scene.await_waiting(len(crowd))
    assert scene.deployment.count("waiters") <= BLOCKED_CALLS.get(scene.library, 0)
    # Neither other keys nor the fill may be stuck behind the crowd.
    assert scene.get("{k}2").loads("{k}2").finds({}).result() == {}
    loader.finds({"k": "tea"})
    assert [call.result() for call in (loader, *crowd)] == [{"k": "tea"}] * 61


def test_a_load_that_a_write_overtook_is_returned_but_not_stored(scene):
    slow = scene.get("k").loads("k")
    scene.start("invalidate", "k").result()
    assert slow.finds({"k": "old"}).result() == {"k": "old"}
    assert scene.get("k").loads("k").finds({"k": "new"}).result() == {"k": "new"}


def test_a_failed_load_is_reported_and_a_waiter_takes_over(scene):
    first = scene.get("k").loads("k")
    second = scene.get("k")
    scene.await_waiting()
    first.fails().expect("failed")
    assert second.loads("k").finds({"k": "tea"}).result() == {"k": "tea"}


def make_stale(scene, key):
    scene.redis("CACHE.PUT", key, "old")
    scene.redis("CACHE.INVALIDATE", key, "STALE", "1m")


@pytest.mark.parametrize("rows", [{"k": "new"}, {}], ids=["updated", "deleted"])
def test_one_caller_refreshes_while_others_get_the_stale_value(scene, rows):
    make_stale(scene, "k")
    refresher = scene.get("k").loads("k")
    assert scene.get("k").result() == {"k": "old"}
    assert refresher.finds(rows).result() == rows
    assert scene.get("k").result() == rows


def test_a_failed_refresh_serves_the_old_value(scene):
    make_stale(scene, "k")
    assert scene.get("k").loads("k").fails().result() == {"k": "old"}


def test_waiting_ends_at_the_deadline(scene):
    token = scene.lock("k")
    scene.get("k", timeout=SHORT).expect("deadline")
    scene.start("many", "k", "k", timeout=SHORT).expect("deadline")
    scene.redis("CACHE.UNLOCK", "k", token)


def test_a_wait_may_outlast_the_socket_timeout(scene):
    token = scene.lock("k")
    call = scene.get("k")
    scene.await_waiting()
    server = scene.deployment.owner(scene.prefix + "k").client
    blocked = {client["id"] for client in server.client_list() if "b" in client["flags"]}
    assert not speaking([call], patience=2.5)
    assert blocked <= {client["id"] for client in server.client_list()}, "a socket timed out"
    scene.redis("CACHE.SET", "k", token, "tea")
    assert call.result() == {"k": "tea"}


def test_a_limited_call_loads_when_a_slot_frees(scene):
    scene.guard("{t}*", "MAXLOADS", 1)
    token = scene.lock("{t}1")
    call = scene.get("{t}2")
    scene.await_waiting()
    scene.get("{t}3", timeout=SHORT).expect("deadline")
    assert not speaking([call])
    scene.redis("CACHE.UNLOCK", "{t}1", token)
    assert call.loads("{t}2").finds({}).result() == {}


def test_a_batch_loads_its_misses_in_one_query_and_waits_for_the_rest(scene):
    hit, cold, missing, stale, taken = keys = [f"{{t}}{i}" for i in range(5)]
    scene.redis("CACHE.PUT", hit, "a")
    make_stale(scene, stale)
    token = scene.lock(taken)
    call = scene.start("many", *keys).loads(cold, missing, stale).finds({cold: "b", stale: "c"})
    eventually("the batch fills", lambda: scene.redis("CACHE.GET", cold)[0] == "hit")
    scene.redis("CACHE.SET", taken, token, "d")
    rows = {hit: "a", cold: "b", stale: "c", taken: "d"}
    assert call.result() == rows
    assert scene.start("many", *keys).result() == rows


def test_a_failed_batch_hands_back_every_token(scene):
    keys = [f"{{t}}{i}" for i in range(20)]
    scene.start("many", *keys).loads(*keys).fails().expect("failed")
    assert {scene.redis("CACHE.GET", key)[0] for key in keys} == {"miss"}


def test_a_fault_is_reported_rather_than_loaded_around(scene):
    scene.redis("LPUSH", "{t}list", "x")
    for call in (scene.get("{t}list"), scene.start("many", "{t}cold", "{t}list")):
        assert "wrong" in call.expect("error")[0].lower()


def test_a_batch_across_slots_is_an_error_in_a_cluster(scene):
    call = scene.start("many", "a", "b")
    if scene.deployment.topology == "cluster":
        assert "slot" in call.expect("error")[0].lower()
    else:
        assert call.loads("a", "b").finds({}).result() == {}


def assert_loads_are_few_at_a_time(scene):
    keys = {scene.get(f"{{t}}{i}"): f"{{t}}{i}" for i in range(3 * LOCAL_LOADS)}
    eventually("the first loads start", lambda: len(speaking(keys)) >= LOCAL_LOADS)
    assert not speaking(keys.keys() - speaking(keys)[:LOCAL_LOADS], patience=SHORT)
    while keys:
        loading = speaking(keys, patience=PATIENCE)
        assert 1 <= len(loading) <= LOCAL_LOADS
        key = keys.pop(loading[0])
        assert loading[0].loads(key).finds({key: "tea"}).result() == {key: "tea"}


def test_a_full_redis_serves_hits_and_few_loads_run(scene):
    scene.redis("CACHE.PUT", "{t}hit", "a")
    early = scene.get("early").loads("early")
    scene.deployment.everywhere("CONFIG", "SET", "maxmemory", 1)
    try:
        assert early.finds({"early": "b"}).result() == {"early": "b"}
        assert scene.get("{t}hit").result() == {"{t}hit": "a"}
        assert_loads_are_few_at_a_time(scene)
        batch = scene.start("many", "{t}hit", "{t}a", "{t}b").loads("{t}a", "{t}b")
        assert batch.finds({"{t}a": "c"}).result() == {"{t}hit": "a", "{t}a": "c"}
    finally:
        scene.deployment.everywhere("CONFIG", "SET", "maxmemory", 0)


def test_a_frozen_redis_does_not_hang_a_call_or_keep_its_token(scene):
    server = scene.deployment.owner(scene.prefix + "k").process.pid
    scene.guard("k*", "LEASE", "100ms", "GRACE", "10m")
    os.kill(server, signal.SIGSTOP)
    try:
        call = scene.get("k", timeout=SHORT)
        verb = call.receive()[0]
    finally:
        os.kill(server, signal.SIGCONT)
    assert verb == "deadline" or (verb == "load" and call.finds({}).result() == {})
    eventually("no load runs", lambda: scene.deployment.count("loads_running") == 0)


def test_the_bloom_helpers_work(scene):
    if scene.library == "ioredis":
        pytest.skip("ioredis has no Bloom helpers")
    add, madd, insert, exists, mexists, card, capacity = "1", "0 1", "1", "1", "1 0", "3", "1000"
    expected = f"{add} {madd} {insert} {exists} {mexists} {card} {capacity}".split()
    assert scene.start("bloom", "{t}filter", "{t}copy").expect("ok") == expected


def test_without_redis_few_loads_run_and_a_write_is_retried(scene):
    early = scene.get("early").loads("early")
    scene.deployment.kill()
    try:
        assert early.finds({"early": "a"}).result() == {"early": "a"}
        assert_loads_are_few_at_a_time(scene)
        assert scene.start("invalidate", "k", timeout=SHORT).receive()[0] in ("error", "deadline")
        write = scene.start("invalidate", "k", timeout=2 * PATIENCE)
    finally:
        scene.deployment.restart()
    write.result()
    assert scene.get("k").loads("k").finds({"k": "b"}).result() == {"k": "b"}
    assert scene.redis("CACHE.GET", "k") == ["hit", "b", 0]
