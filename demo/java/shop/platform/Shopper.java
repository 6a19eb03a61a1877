package shop.platform;

import java.io.IOException;
import java.io.InputStream;
import java.net.HttpURLConnection;
import java.net.InetSocketAddress;
import java.net.Proxy;
import java.net.URI;

/** The service's only client, which lives in the same JVM so that the demo needs no others. */
final class Shopper {
  private final String origin;

  Shopper(InetSocketAddress server) {
    this.origin = "http://" + server.getHostString() + ":" + server.getPort();
  }

  /** The request is such as {@code GET /cart/7}. */
  void ask(String request) {
    String[] methodAndPath = request.split(" ");
    try {
      HttpURLConnection call =
          (HttpURLConnection) URI.create(origin + methodAndPath[1]).toURL().openConnection(Proxy.NO_PROXY);
      call.setRequestMethod(methodAndPath[0]);
      // The connection is used again only if the answer is read to its end.
      try (InputStream answer = call.getResponseCode() == 200 ? call.getInputStream() : call.getErrorStream()) {
        byte[] page = new byte[4096];
        while (answer.read(page) >= 0) {}
      }
    } catch (IOException failure) {
      System.err.println(request + " failed: " + failure);
    }
  }
}
