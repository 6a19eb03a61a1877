package fleetflame.otel;

import fleetflame.internal.Agent;
import io.opentelemetry.api.common.AttributeKey;
import io.opentelemetry.sdk.trace.ReadableSpan;
import java.util.regex.Pattern;

/** Names a request's endpoint: its method and route, or else its span's name with no ids in it. */
final class Routes {
  private static final AttributeKey<String> ROUTE = AttributeKey.stringKey("http.route");
  private static final AttributeKey<String> METHOD = AttributeKey.stringKey("http.request.method");
  private static final AttributeKey<String> OLD_METHOD = AttributeKey.stringKey("http.method");
  /** A part of a path that is a number, or has a digit among eight or more letters of an id. */
  private static final Pattern ID = Pattern.compile("(?<=/)(?:\\d+|(?=[\\w%@=-]*\\d)[\\w%@=-]{8,})(?=/|$)");
  private static final int MAX_NAME_LENGTH = 400;
  /** By this age, a request has been through the filters that come before its route is chosen. */
  private static final long ROUTED_NANOS = 1_000_000_000L;

  private Routes() {}

  static String nameOf(ReadableSpan span) {
    String method = methodOf(span);
    String route = span.getAttribute(ROUTE);
    if (route != null && !route.isEmpty()) return method != null ? method + " " + route : route;
    String name = span.getName();
    // A server with no router calls the span "GET", or "HTTP" if it does not know the method.
    if (method != null && (name.equals(method) || name.startsWith("HTTP") && name.indexOf('/') < 0)) {
      return method + " [no route]";
    }
    return name.indexOf('/') < 0 || Agent.knownEndpoint(name) != 0 ? name : withoutIds(name);
  }

  /** While a request is open, its route is only in its span's name, and may yet give way to a better one. */
  static int endpointSoFar(ReadableSpan span) {
    String name = span.getName();
    if (methodOf(span) != null && span.getAttribute(ROUTE) == null) {
      if (name.indexOf('/') < 0 || name.endsWith("*") && span.getLatencyNanos() < ROUTED_NANOS) return 0;
    }
    return Agent.endpoint(nameOf(span));
  }

  private static String methodOf(ReadableSpan span) {
    String method = span.getAttribute(METHOD);
    return method != null ? method : span.getAttribute(OLD_METHOD);
  }

  private static String withoutIds(String name) {
    int query = name.indexOf('?');
    String path = name.substring(0, Math.min(query < 0 ? name.length() : query, MAX_NAME_LENGTH));
    return ID.matcher(path).replaceAll("{id}");
  }
}
