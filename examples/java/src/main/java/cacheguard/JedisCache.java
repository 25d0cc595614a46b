package cacheguard;

import java.io.IOException;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.Semaphore;
import java.util.function.Supplier;
import redis.clients.jedis.AbstractPipeline;
import redis.clients.jedis.CommandArguments;
import redis.clients.jedis.Response;
import redis.clients.jedis.UnifiedJedis;
import redis.clients.jedis.exceptions.JedisDataException;
import redis.clients.jedis.exceptions.JedisException;
import redis.clients.jedis.util.SafeEncoder;

/**
 * The cache on Jedis.
 *
 * <pre>{@code
 * UnifiedJedis jedis = RedisClient.create("127.0.0.1", 6379); // or a RedisClusterClient
 * Cache cache = new JedisCache(jedis, Duration.ofSeconds(3));
 * Optional<String> row = cache.getOrLoad("product:1", () -> selectProduct(1));
 * cache.invalidate("product:1"); // after the database commits
 * }</pre>
 */
public final class JedisCache extends Cache {
  // Must stay below the socket timeout, which is 2 s by default.
  private static final long LONGEST_WAIT_MILLIS = 1000;

  // A blocked call holds one of the pool's 8 connections, and fills need one too.
  private final Semaphore blockedCalls = new Semaphore(4);
  private final UnifiedJedis jedis;

  public JedisCache(UnifiedJedis jedis, Duration timeout) {
    super(timeout);
    this.jedis = jedis;
  }

  @Override
  protected List<Reply> ask(List<String> keys, long millisLeft) throws IOException {
    if (keys.size() > 1 || !blockedCalls.tryAcquire()) {
      CommandArguments command = command("CACHE.MGETORLOCK", keys);
      List<?> replies = (List<?>) call(() -> jedis.executeCommand(command));
      return replies.stream().map(JedisCache::reply).toList();
    }
    try {
      String wait = Math.min(millisLeft, LONGEST_WAIT_MILLIS) + "ms";
      CommandArguments command = command("CACHE.GETORLOCK", keys, "WAIT", wait);
      return List.of(reply(call(() -> jedis.executeCommand(command))));
    } finally {
      blockedCalls.release();
    }
  }

  @Override
  protected void send(List<Command> commands) throws IOException {
    List<CommandArguments> all =
        commands.stream().map(c -> command(c.name(), List.of(c.key()), c.args())).toList();
    // A cluster pipeline follows no redirects, which an invalidation must.
    call(() -> all.size() == 1 ? jedis.executeCommand(all.get(0)) : pipelined(all));
  }

  private List<Object> pipelined(List<CommandArguments> commands) {
    try (AbstractPipeline pipeline = jedis.pipelined()) {
      List<Response<Object>> responses = commands.stream().map(pipeline::sendCommand).toList();
      pipeline.sync();
      return responses.stream().map(Response::get).toList();
    }
  }

  /** Marks the keys as keys, so that a cluster client picks the right node. */
  private static CommandArguments command(String name, List<String> keys, Object... args) {
    return new CommandArguments(() -> SafeEncoder.encode(name)).keys(keys).addObjects(args);
  }

  private static Reply reply(Object triple) {
    List<?> parts = (List<?>) SafeEncoder.encodeObject(triple);
    return new Reply((String) parts.get(0), (String) parts.get(1), (Long) parts.get(2));
  }

  private static Object call(Supplier<Object> request) throws IOException {
    try {
      return request.get();
    } catch (JedisException error) {
      boolean crossSlot = String.valueOf(error.getMessage()).contains("multiple hash slots");
      if (crossSlot || error instanceof JedisDataException && !isOutage(error)) {
        throw error;
      }
      throw new IOException("Redis is unavailable", error);
    }
  }
}
