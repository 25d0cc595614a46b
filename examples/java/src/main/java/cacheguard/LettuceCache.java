package cacheguard;

import io.lettuce.core.RedisCommandExecutionException;
import io.lettuce.core.api.async.BaseRedisAsyncCommands;
import io.lettuce.core.codec.StringCodec;
import io.lettuce.core.output.NestedMultiOutput;
import io.lettuce.core.protocol.CommandArgs;
import io.lettuce.core.protocol.ProtocolKeyword;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;

/**
 * The cache on Lettuce. Threads share its connection, where WAIT would stall them all and the
 * loader's own fill, so this polls at the pace that the server suggests.
 *
 * <pre>{@code
 * Cache cache = new LettuceCache(connection.async(), Duration.ofSeconds(3)); // a cluster's too
 * Optional<String> row = cache.getOrLoad("product:1", () -> selectProduct(1));
 * cache.invalidate("product:1"); // after the database commits
 * }</pre>
 */
public final class LettuceCache extends Cache {
  private static final long REPLY_TIMEOUT_MILLIS = 1000;

  private record Keyword(String text) implements ProtocolKeyword {
    @Override
    public byte[] getBytes() {
      return text.getBytes(StandardCharsets.US_ASCII);
    }

    @Override
    public String toString() {
      return text;
    }
  }

  private final BaseRedisAsyncCommands<String, String> redis;

  public LettuceCache(BaseRedisAsyncCommands<String, String> redis, Duration timeout) {
    super(timeout);
    this.redis = redis;
  }

  @Override
  protected List<Reply> ask(List<String> keys, long millisLeft)
      throws IOException, InterruptedException {
    CompletableFuture<List<Reply>> sent =
        dispatch("CACHE.MGETORLOCK", keys)
            .thenApply(replies -> replies.stream().map(LettuceCache::reply).toList());
    try {
      return await(sent);
    } catch (IOException | InterruptedException abandoned) {
      // The command may still be queued, and bring tokens that nobody is left to use.
      sent.thenAccept(late -> unlock(keys, late));
      throw abandoned;
    }
  }

  @Override
  protected void send(List<Command> commands) throws IOException, InterruptedException {
    await(
        CompletableFuture.allOf(
            commands.stream()
                .map(command -> dispatch(command.name(), List.of(command.key()), command.args()))
                .toArray(CompletableFuture<?>[]::new)));
  }

  private void unlock(List<String> keys, List<Reply> replies) {
    for (int i = 0; i < keys.size(); i++) {
      if (replies.get(i).hasToken()) {
        dispatch("CACHE.UNLOCK", List.of(keys.get(i)), replies.get(i).number());
      }
    }
  }

  /** Marks the keys as keys, so that a cluster connection picks the right node. */
  private CompletableFuture<List<Object>> dispatch(String name, List<String> keys, Object... rest) {
    CommandArgs<String, String> args = new CommandArgs<>(StringCodec.UTF8).addKeys(keys);
    for (Object arg : rest) {
      args.addValue(arg.toString());
    }
    return redis
        .dispatch(new Keyword(name), new NestedMultiOutput<>(StringCodec.UTF8), args)
        .toCompletableFuture();
  }

  private static Reply reply(Object triple) {
    List<?> parts = (List<?>) triple;
    return new Reply((String) parts.get(0), (String) parts.get(1), (Long) parts.get(2));
  }

  private static <T> T await(Future<T> sent) throws IOException, InterruptedException {
    try {
      return sent.get(REPLY_TIMEOUT_MILLIS, TimeUnit.MILLISECONDS);
    } catch (ExecutionException | TimeoutException error) {
      if (error.getCause() instanceof RedisCommandExecutionException reply && !isOutage(reply)) {
        throw reply;
      }
      throw new IOException("Redis is unavailable", error);
    }
  }
}
