"""Read-through caching with cacheguard, for redis-py. Paste this file.

cache = Cache(redis.Redis(socket_timeout=2, retry=Retry(NoBackoff(), 1)))  # or RedisCluster
row = cache.get_or_load("product:1", lambda: select_product(1))
cache.invalidate("product:1")  # after the database commits
"""

import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from threading import Semaphore
from typing import Any

from redis import Redis, RedisCluster, exceptions

Rows = Mapping[str, bytes]
Loader = Callable[[list[str]], Rows]
REDIS_ERRORS = (exceptions.RedisError, exceptions.RedisClusterException)
LONGEST_WAIT = 1.0  # seconds; must stay below the client's socket_timeout


class Cache:
    """Share one between threads. `timeout` bounds waiting, not your loader."""

    def __init__(
        self,
        redis: Redis | RedisCluster,
        timeout: float = 3.0,
        local_loads: int = 4,
        blocked_calls: int = 25,
    ) -> None:
        self._redis: Any = redis  # redis-py has no types for raw commands
        self._timeout = timeout
        self._local_loads = Semaphore(local_loads)
        # A blocked call holds a pooled connection, and fills need one too.
        self._blocked_calls = Semaphore(blocked_calls)

    def get_or_load(self, key: str, load: Callable[[], bytes | None]) -> bytes | None:
        """Returns the row, or None if there is none. Raises TimeoutError at the deadline."""

        def load_one(_: list[str]) -> Rows:
            row = load()
            return {} if row is None else {key: row}

        return self.get_many_or_load([key], load_one).get(key)

    def get_many_or_load(self, keys: Iterable[str], load: Loader) -> Rows:
        """Returns the rows that exist, as `load` does. In a cluster, keys share a slot."""
        deadline = time.monotonic() + self._timeout
        found: dict[str, bytes] = {}
        pending = list(dict.fromkeys(keys))
        while pending:
            try:
                replies = self._ask(pending, deadline)
            except REDIS_ERRORS as error:
                if not is_outage(error):
                    raise
                return {**found, **self._load_locally(pending, load, deadline)}

            tokens, delays = {}, {}
            for key, (reply, value, number) in zip(pending, replies, strict=True):
                status = reply.decode() if isinstance(reply, bytes) else reply
                if value is not None:  # hit, stale, refresh; not null, absent, invalid
                    found[key] = value
                if status in ("lock", "refresh"):
                    tokens[key] = number
                elif status in ("wait", "limited"):
                    delays[key] = number / 1000
            pending = list(delays)

            # Load before waiting, or two overlapping batches would wait for each other.
            if tokens:
                try:
                    rows = self._fill(tokens, load)
                    found = {key: found[key] for key in found.keys() - tokens} | dict(rows)
                except Exception:
                    if tokens.keys() - found:  # a failed refresh keeps the old value
                        raise
            elif pending:
                if time_left(deadline) == 0:
                    raise TimeoutError("the deadline passed while waiting for a load")
                time.sleep(min(*delays.values(), time_left(deadline)))
        return found

    def invalidate(self, key: str) -> None:
        """Call after each committed insert, update or delete. If it raises, call it again later."""
        deadline = time.monotonic() + self._timeout
        while True:
            try:
                self._redis.execute_command("CACHE.INVALIDATE", key)
                return
            except REDIS_ERRORS as error:
                if not is_outage(error) or time_left(deadline) == 0:
                    raise
                time.sleep(0.05)

    def _ask(self, keys: list[str], deadline: float) -> Any:
        if len(keys) > 1 or not self._blocked_calls.acquire(blocking=False):
            return self._redis.execute_command("CACHE.MGETORLOCK", *keys)
        try:
            wait = f"{min(time_left(deadline), LONGEST_WAIT) * 1000:.0f}ms"
            return [self._redis.execute_command("CACHE.GETORLOCK", keys[0], "WAIT", wait)]
        finally:
            self._blocked_calls.release()

    def _fill(self, tokens: dict[str, int], load: Loader) -> Rows:
        """Runs the loader and hands back every token, whatever it does."""
        rows = None
        try:
            rows = load(list(tokens))
            return rows
        finally:
            # Stored or not, the rows are good for this caller. Without Redis, leases lapse.
            with suppress(*REDIS_ERRORS), self._redis.pipeline(transaction=False) as pipeline:
                for key, token in tokens.items():
                    if rows is None:
                        pipeline.execute_command("CACHE.UNLOCK", key, token, "BACKOFF", "100ms")
                    elif key in rows:
                        pipeline.execute_command("CACHE.SET", key, token, rows[key])
                    else:
                        pipeline.execute_command("CACHE.SETNULL", key, token)
                pipeline.execute()

    def _load_locally(self, keys: list[str], load: Loader, deadline: float) -> Rows:
        """Keeps a Redis outage from sending every request to the database."""
        if not self._local_loads.acquire(timeout=time_left(deadline)):
            raise TimeoutError("the deadline passed while Redis was unavailable")
        try:
            return load(keys)
        finally:
            self._local_loads.release()


def time_left(deadline: float) -> float:
    return max(0.0, deadline - time.monotonic())


def is_outage(error: Exception) -> bool:
    """Redis is unreachable, full or between primaries. Loading would hide any other fault."""
    outages = (
        exceptions.ConnectionError,
        exceptions.TimeoutError,
        exceptions.OutOfMemoryError,
        exceptions.ReadOnlyError,
        exceptions.TryAgainError,
        exceptions.ClusterError,
        exceptions.SlotNotCoveredError,
        exceptions.RedisClusterUnreachableError,
    )
    if isinstance(error, exceptions.AuthenticationError):  # a kind of ConnectionError
        return False
    return isinstance(error, outages) or str(error).startswith(("BUSY ", "MISCONF ", "NOREPLICAS "))
