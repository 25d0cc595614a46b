package cacheguard;

import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;

/**
 * Read-through caching with cacheguard. Paste this file, and JedisCache or LettuceCache. Share one
 * between threads.
 */
public abstract class Cache {
  /** Fetches one row. */
  public interface Loader<E extends Exception> {
    Optional<String> load() throws E;
  }

  /** Fetches the rows that exist, in one query. */
  public interface BatchLoader<E extends Exception> {
    Map<String, String> load(List<String> keys) throws E;
  }

  /** A token or a delay in milliseconds is in {@code number}. */
  protected record Reply(String status, String value, long number) {
    boolean hasToken() {
      return "lock".equals(status) || "refresh".equals(status);
    }
  }

  protected record Command(String name, String key, Object... args) {}

  private final Duration timeout;
  private final Semaphore localLoads = new Semaphore(4, true);

  /** The timeout bounds waiting, not your loader. */
  protected Cache(Duration timeout) {
    this.timeout = timeout;
  }

  /** One reply per key. IOException means that Redis is unreachable, full or between primaries. */
  protected abstract List<Reply> ask(List<String> keys, long millisLeft)
      throws IOException, InterruptedException;

  /** Sends the commands together, and fails if one does. */
  protected abstract void send(List<Command> commands) throws IOException, InterruptedException;

  /** Any other error reply, such as WRONGTYPE, is a fault that loading would only hide. */
  protected static boolean isOutage(Throwable errorReply) {
    String codes = "OOM|LOADING|BUSY|MISCONF|READONLY|NOREPLICAS|MASTERDOWN|CLUSTERDOWN|TRYAGAIN";
    return errorReply.getMessage().matches("(" + codes + ") .*");
  }

  /** Returns the row, if there is one. */
  public <E extends Exception> Optional<String> getOrLoad(String key, Loader<E> loader)
      throws E, TimeoutException, InterruptedException {
    BatchLoader<E> one = keys -> loader.load().map(row -> Map.of(key, row)).orElse(Map.of());
    return Optional.ofNullable(getManyOrLoad(List.of(key), one).get(key));
  }

  /** Returns the rows that exist. In a cluster, the keys share a slot. */
  public <E extends Exception> Map<String, String> getManyOrLoad(
      Collection<String> keys, BatchLoader<E> loader)
      throws E, TimeoutException, InterruptedException {
    long deadline = System.nanoTime() + timeout.toNanos();
    Map<String, String> found = new HashMap<>();
    List<String> pending = keys.stream().distinct().toList();
    while (!pending.isEmpty()) {
      List<Reply> replies;
      try {
        replies = ask(pending, millisLeft(deadline));
      } catch (IOException outage) {
        found.putAll(loadLocally(pending, loader, deadline));
        break;
      }

      Map<String, Long> tokens = new HashMap<>();
      Map<String, Long> delays = new HashMap<>();
      for (int i = 0; i < replies.size(); i++) {
        Reply reply = replies.get(i);
        if (reply.value() != null) { // hit, stale, refresh; not null, absent, invalid
          found.put(pending.get(i), reply.value());
        }
        if (reply.hasToken()) {
          tokens.put(pending.get(i), reply.number());
        } else if ("wait".equals(reply.status()) || "limited".equals(reply.status())) {
          delays.put(pending.get(i), reply.number());
        }
      }
      pending = List.copyOf(delays.keySet());

      // Load before waiting, or two overlapping batches would wait for each other.
      if (!tokens.isEmpty()) {
        try {
          Map<String, String> rows = fill(tokens, loader);
          found.keySet().removeAll(tokens.keySet());
          found.putAll(rows);
        } catch (Exception failure) {
          // A failed refresh keeps the old value.
          boolean refreshOnly = found.keySet().containsAll(tokens.keySet());
          if (!refreshOnly || failure instanceof InterruptedException) {
            throw failure;
          }
        }
      } else if (!pending.isEmpty()) {
        if (millisLeft(deadline) == 0) {
          throw new TimeoutException("the deadline passed while waiting for a load");
        }
        Thread.sleep(Math.min(Collections.min(delays.values()), millisLeft(deadline)));
      }
    }
    return found;
  }

  /** Call after each committed insert, update or delete. If it throws, call it again later. */
  public void invalidate(String key) throws IOException, InterruptedException {
    long deadline = System.nanoTime() + timeout.toNanos();
    while (true) {
      try {
        send(List.of(new Command("CACHE.INVALIDATE", key)));
        return;
      } catch (IOException outage) {
        if (millisLeft(deadline) == 0) {
          throw outage;
        }
        Thread.sleep(50);
      }
    }
  }

  /** Runs the loader and hands back every token, whatever it does. */
  private <E extends Exception> Map<String, String> fill(
      Map<String, Long> tokens, BatchLoader<E> loader) throws E, InterruptedException {
    Map<String, String> rows = null;
    try {
      rows = loader.load(List.copyOf(tokens.keySet()));
      return rows;
    } finally {
      List<Command> commands = new ArrayList<>();
      for (String key : tokens.keySet()) {
        if (rows == null) {
          commands.add(new Command("CACHE.UNLOCK", key, tokens.get(key), "BACKOFF", "100ms"));
        } else if (rows.get(key) == null) {
          commands.add(new Command("CACHE.SETNULL", key, tokens.get(key)));
        } else {
          commands.add(new Command("CACHE.SET", key, tokens.get(key), rows.get(key)));
        }
      }
      try {
        send(commands);
      } catch (IOException | RuntimeException ignored) {
        // Stored or not, the rows are good for this caller. Without Redis, leases lapse.
      }
    }
  }

  /** Keeps a Redis outage from sending every request to the database. */
  private <E extends Exception> Map<String, String> loadLocally(
      List<String> keys, BatchLoader<E> loader, long deadline)
      throws E, TimeoutException, InterruptedException {
    if (!localLoads.tryAcquire(millisLeft(deadline), TimeUnit.MILLISECONDS)) {
      throw new TimeoutException("the deadline passed while Redis was unavailable");
    }
    try {
      return loader.load(keys);
    } finally {
      localLoads.release();
    }
  }

  private static long millisLeft(long deadline) {
    return Math.max(0, TimeUnit.NANOSECONDS.toMillis(deadline - System.nanoTime()));
  }
}
