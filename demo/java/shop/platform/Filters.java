package shop.platform;

import java.nio.charset.StandardCharsets;
import java.security.MessageDigest;
import java.security.NoSuchAlgorithmException;
import java.time.Instant;
import java.util.Arrays;
import java.util.Base64;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.LongAdder;
import java.util.function.Supplier;

final class Filters {
  interface Filter {
    String apply(Request request, Supplier<String> next);
  }

  static List<Filter> standard() {
    return Arrays.asList(new AccessLog(), new Metrics(), new Authentication());
  }

  static final class AccessLog implements Filter {
    private volatile String lastLine;

    @Override
    public String apply(Request request, Supplier<String> next) {
      String body = next.get();
      lastLine = String.format("%s %s %s 200 %d", Instant.now(), request.customer, request.endpoint, body.length());
      return body;
    }
  }

  static final class Metrics implements Filter {
    private final Map<String, LongAdder> nanosByEndpoint = new ConcurrentHashMap<>();

    @Override
    public String apply(Request request, Supplier<String> next) {
      long startNanos = System.nanoTime();
      String body = next.get();
      nanosByEndpoint.computeIfAbsent(request.endpoint, name -> new LongAdder()).add(System.nanoTime() - startNanos);
      return body;
    }
  }

  static final class Authentication implements Filter {
    @Override
    public String apply(Request request, Supplier<String> next) {
      return sign(request.customer).isEmpty() ? "{}" : next.get();
    }

    private static String sign(String customer) {
      try {
        MessageDigest digest = MessageDigest.getInstance("SHA-256");
        byte[] signature = customer.getBytes(StandardCharsets.UTF_8);
        for (int round = 0; round < 24; round++) signature = digest.digest(signature);
        return Base64.getUrlEncoder().encodeToString(signature);
      } catch (NoSuchAlgorithmException missing) {
        throw new IllegalStateException(missing);
      }
    }
  }
}
