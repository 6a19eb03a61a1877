package shop.platform;

import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;

/** Passes made-up requests through the filters to a controller's methods, as a web framework would. */
public final class Router {
  private final Object controller;
  private final Map<String, Method> routes = new HashMap<>();
  private final List<String> trafficMix = new ArrayList<>();
  private final List<Filters.Filter> filters = Filters.standard();

  public Router(Object controller) {
    this.controller = controller;
  }

  public Router route(String methodName, int weight) {
    try {
      routes.put("/" + methodName, controller.getClass().getMethod(methodName, Request.class));
    } catch (NoSuchMethodException missing) {
      throw new IllegalArgumentException(missing);
    }
    for (int i = 0; i < weight; i++) trafficMix.add("/" + methodName);
    return this;
  }

  public void serveOne(Random random) {
    doFilter(0, new Request(trafficMix.get(random.nextInt(trafficMix.size())), random));
  }

  private String doFilter(int position, Request request) {
    if (position == filters.size()) return Json.write(dispatch(request));
    return filters.get(position).apply(request, () -> doFilter(position + 1, request));
  }

  private Object dispatch(Request request) {
    try {
      return routes.get(request.path).invoke(controller, request);
    } catch (IllegalAccessException | InvocationTargetException failure) {
      throw new IllegalStateException(failure);
    }
  }
}
