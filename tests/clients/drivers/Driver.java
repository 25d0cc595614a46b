import static java.nio.charset.StandardCharsets.UTF_8;

import cacheguard.Cache;
import cacheguard.JedisCache;
import cacheguard.LettuceCache;
import io.lettuce.core.ClientOptions;
import io.lettuce.core.ClientOptions.DisconnectedBehavior;
import io.lettuce.core.api.sync.RedisBloomFilterCommands;
import io.lettuce.core.cluster.ClusterClientOptions;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.PrintWriter;
import java.io.UncheckedIOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeoutException;
import java.util.function.BiFunction;
import java.util.function.Function;
import redis.clients.jedis.HostAndPort;
import redis.clients.jedis.RedisClient;
import redis.clients.jedis.RedisClusterClient;
import redis.clients.jedis.UnifiedJedis;

/** Serves the protocol in ../driver.py with the Java recipes. */
final class Driver {
  private static final class LoadFailed extends Exception {
    private static final long serialVersionUID = 1;
  }

  private final Map<Duration, Cache> caches = new ConcurrentHashMap<>();
  private final Function<Duration, Cache> newCache;
  private final BiFunction<String, String, List<Object>> bloom;

  private Driver(Function<Duration, Cache> cache, BiFunction<String, String, List<Object>> bloom) {
    this.newCache = cache;
    this.bloom = bloom;
  }

  public static void main(String[] args) throws IOException {
    boolean cluster = "cluster".equals(args[1]);
    HostAndPort node = new HostAndPort("127.0.0.1", Integer.parseInt(args[2]));
    Driver driver = "jedis".equals(args[0]) ? jedis(cluster, node) : lettuce(cluster, node);
    try (ServerSocket server = new ServerSocket(0, 512, InetAddress.getByName("127.0.0.1"))) {
      System.out.println(server.getLocalPort());
      while (true) {
        Socket socket = server.accept();
        new Thread(() -> driver.serve(socket)).start();
      }
    }
  }

  private static Driver jedis(boolean cluster, HostAndPort node) {
    UnifiedJedis jedis =
        cluster
            ? RedisClusterClient.builder()
                .nodes(Set.of(node))
                .maxTotalRetriesDuration(Duration.ofSeconds(1))
                .build()
            : RedisClient.create(node);
    return new Driver(timeout -> new JedisCache(jedis, timeout), (a, b) -> bloom(jedis, a, b));
  }

  private static Driver lettuce(boolean cluster, HostAndPort node) {
    DisconnectedBehavior reject = DisconnectedBehavior.REJECT_COMMANDS;
    if (cluster) {
      var client = io.lettuce.core.cluster.RedisClusterClient.create("redis://" + node);
      client.setOptions(ClusterClientOptions.builder().disconnectedBehavior(reject).build());
      var redis = client.connect();
      return new Driver(
          t -> new LettuceCache(redis.async(), t), (a, b) -> bloom(redis.sync(), a, b));
    }
    var client = io.lettuce.core.RedisClient.create("redis://" + node);
    client.setOptions(ClientOptions.builder().disconnectedBehavior(reject).build());
    var redis = client.connect();
    return new Driver(t -> new LettuceCache(redis.async(), t), (a, b) -> bloom(redis.sync(), a, b));
  }

  private static List<Object> bloom(UnifiedJedis bf, String key, String copy) {
    bf.bfReserve(key, 0.000001, 1000);
    List<Object> seen = new ArrayList<>(List.of(bf.bfAdd(key, "a")));
    seen.addAll(bf.bfMAdd(key, "a", "b"));
    seen.addAll(bf.bfInsert(key, "c"));
    for (var at = bf.bfScanDump(key, 0); at.getKey() != 0; at = bf.bfScanDump(key, at.getKey())) {
      bf.bfLoadChunk(copy, at.getKey(), at.getValue());
    }
    seen.add(bf.bfExists(copy, "c"));
    seen.addAll(bf.bfMExists(copy, "b", "z"));
    seen.addAll(List.of(bf.bfCard(key), bf.bfInfo(key).get("Capacity")));
    return seen;
  }

  private static List<Object> bloom(
      RedisBloomFilterCommands<String, String> bf, String key, String copy) {
    bf.bfReserve(key, 0.000001, 1000);
    List<Object> seen = new ArrayList<>(List.of(bf.bfAdd(key, "a")));
    seen.addAll(bf.bfMAdd(key, "a", "b"));
    seen.addAll(bf.bfInsert(key, "c"));
    var at = bf.bfScanDump(key, 0);
    while (at.getIterator() != 0) {
      bf.bfLoadChunk(copy, at.getIterator(), at.getData());
      at = bf.bfScanDump(key, at.getIterator());
    }
    seen.add(bf.bfExists(copy, "c"));
    seen.addAll(bf.bfMExists(copy, "b", "z"));
    seen.addAll(List.of(bf.bfCard(key), bf.bfInfo(key).getCapacity()));
    return seen;
  }

  private void serve(Socket socket) {
    try (socket) {
      var in = new BufferedReader(new InputStreamReader(socket.getInputStream(), UTF_8));
      var out = new PrintWriter(socket.getOutputStream(), true, UTF_8);
      try {
        send(out, "ok", run(receive(in), keys -> load(keys, in, out)));
      } catch (LoadFailed expected) {
        out.println("failed");
      } catch (TimeoutException expected) {
        out.println("deadline");
      } catch (IOException | InterruptedException | RuntimeException error) {
        out.println("error\t" + error);
      }
    } catch (IOException error) {
      throw new UncheckedIOException(error);
    }
  }

  private List<?> run(List<String> request, Cache.BatchLoader<LoadFailed> loader)
      throws LoadFailed, TimeoutException, InterruptedException, IOException {
    Duration timeout = Duration.ofMillis(Long.parseLong(request.get(1)));
    Cache cache = caches.computeIfAbsent(timeout, newCache);
    List<String> keys = request.subList(2, request.size());
    String key = keys.get(0);
    List<Object> fields = new ArrayList<>();
    switch (request.get(0)) {
      case "bloom" ->
          bloom
              .apply(key, keys.get(1))
              .forEach(n -> fields.add(n instanceof Boolean yes ? yes.compareTo(false) : n));
      case "invalidate" -> cache.invalidate(key);
      case "get" ->
          cache
              .getOrLoad(key, () -> Optional.ofNullable(loader.load(keys).get(key)))
              .ifPresent(row -> fields.addAll(List.of(key, row)));
      default -> cache.getManyOrLoad(keys, loader).forEach((k, v) -> fields.addAll(List.of(k, v)));
    }
    return fields;
  }

  private static Map<String, String> load(List<String> keys, BufferedReader in, PrintWriter out)
      throws LoadFailed {
    send(out, "load", keys);
    List<String> answer = receive(in);
    if (!"rows".equals(answer.get(0))) {
      throw new LoadFailed();
    }
    Map<String, String> rows = new HashMap<>();
    for (int i = 1; i < answer.size(); i += 2) {
      rows.put(answer.get(i), answer.get(i + 1));
    }
    return rows;
  }

  private static void send(PrintWriter out, String verb, List<?> fields) {
    out.println(fields.stream().map(field -> "\t" + field).reduce(verb, String::concat));
  }

  private static List<String> receive(BufferedReader in) {
    return List.of(in.lines().findFirst().orElse("").split("\t", -1));
  }
}
