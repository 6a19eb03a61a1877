package shop.platform;

import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpHandler;
import fleetflame.Work;
import java.io.IOException;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.concurrent.ThreadLocalRandom;
import java.util.regex.Pattern;

/** Passes HTTP requests through the filters to a controller's methods, as a web framework would. */
public final class Router implements HttpHandler {
  private final Object controller;
  private final int rounds;
  private final List<Route> routes = new ArrayList<>();
  private final List<Route> trafficMix = new ArrayList<>();
  private final List<Filters.Filter> filters = Filters.standard();

  private static final class Route {
    final String endpoint;
    final Pattern pattern;
    final Method method;

    Route(String endpoint, Method method) {
      this.endpoint = endpoint;
      this.pattern = Pattern.compile(endpoint.replace("{id}", "\\d+"));
      this.method = method;
    }
  }

  /** A real request does far more than these methods, so each does its work {@code rounds} times. */
  public Router(Object controller, int rounds) {
    this.controller = controller;
    this.rounds = rounds;
  }

  /** The endpoint is such as {@code GET /cart/{id}}, and the weight is its part of the traffic. */
  public Router route(String endpoint, String methodName, int weight) {
    try {
      Route route = new Route(endpoint, controller.getClass().getMethod(methodName, Request.class));
      routes.add(route);
      for (int i = 0; i < weight; i++) trafficMix.add(route);
      return this;
    } catch (NoSuchMethodException missing) {
      throw new IllegalArgumentException(missing);
    }
  }

  /** A method and a path that a shopper might ask for. */
  String anyRequest(Random random) {
    return trafficMix.get(random.nextInt(trafficMix.size())).endpoint.replace("{id}", "" + random.nextInt(5000));
  }

  @Override
  public void handle(HttpExchange exchange) throws IOException {
    String asked = exchange.getRequestMethod() + " " + exchange.getRequestURI().getPath();
    Route route = routes.stream().filter(each -> each.pattern.matcher(asked).matches()).findAny().orElse(null);
    if (route == null) {
      respond(exchange, 404, "No such route");
      return;
    }
    // With OpenTelemetry's agent and Fleetflame's extension, a service needs no such line.
    try (Work work = Work.request(route.endpoint)) {
      try {
        respond(exchange, 200, serve(route));
      } catch (IllegalStateException failure) {
        work.fail();
        respond(exchange, 502, failure.getMessage());
      }
    }
  }

  private String serve(Route route) {
    String body = "";
    for (int round = 1; round <= rounds; round++) {
      body = doFilter(0, route, new Request(route.endpoint, round == rounds, ThreadLocalRandom.current()));
    }
    return body;
  }

  private static void respond(HttpExchange exchange, int status, String body) throws IOException {
    byte[] bytes = body.getBytes(StandardCharsets.UTF_8);
    exchange.sendResponseHeaders(status, bytes.length);
    exchange.getResponseBody().write(bytes);
    exchange.close();
  }

  private String doFilter(int position, Route route, Request request) {
    if (position == filters.size()) return Json.write(dispatch(route, request));
    return filters.get(position).apply(request, () -> doFilter(position + 1, route, request));
  }

  private Object dispatch(Route route, Request request) {
    try {
      return route.method.invoke(controller, request);
    } catch (IllegalAccessException | InvocationTargetException failure) {
      throw new IllegalStateException("The request failed: " + failure.getCause(), failure);
    }
  }
}
