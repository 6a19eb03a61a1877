import com.sun.net.httpserver.HttpServer;
import fleetflame.Work;
import io.opentelemetry.api.GlobalOpenTelemetry;
import io.opentelemetry.api.trace.Span;
import io.opentelemetry.api.trace.SpanKind;
import io.opentelemetry.api.trace.Tracer;
import io.opentelemetry.context.Scope;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import kotlin.Unit;
import kotlinx.coroutines.BuildersKt;
import kotlinx.coroutines.Dispatchers;
import reactor.core.publisher.Mono;
import reactor.core.scheduler.Schedulers;

/** A server whose every route burns CPU in a method of its own, and hands the work over in a way of its own. */
public final class Traced {
  interface Route {
    void serve() throws Exception;
  }

  static final ExecutorService POOL = Executors.newFixedThreadPool(2);
  static final ExecutorService THREADS = virtualThreadsIfAny();
  static final Tracer TRACER = GlobalOpenTelemetry.getTracer("test");
  static volatile Object sink;

  static ExecutorService virtualThreadsIfAny() {
    try {
      return (ExecutorService) Executors.class.getMethod("newVirtualThreadPerTaskExecutor").invoke(null);
    } catch (ReflectiveOperationException older) {
      return Executors.newCachedThreadPool();
    }
  }

  /** By a count of steps, so that a busy machine gives as many samples. */
  static Object burn(int millis) {
    for (int step = 0; step < millis * 20_000; step++) sink = new long[] {System.nanoTime()};
    return Unit.INSTANCE;
  }

  static Object inPlain() { return burn(10); }
  static Object inExecutor() { return burn(10); }
  static Object inFuture() { return burn(10); }
  static Object inReactor() { return burn(10); }
  static Object inKotlin() { return burn(10); }
  static Object inResumed() { return burn(1); }
  static Object inChild() { return burn(100); }
  static Object inSlow() { return burn(100); }
  static Object inAfterwards() { return burn(100); }
  static Object inNamed() { return burn(100); }
  static Object inBackground() { return burn(1); }

  static Object resumeOften() throws InterruptedException {
    for (int i = 0; i < 8; i++) {
      // Since JDK 24, a virtual thread leaves its carrier here too.
      synchronized (Traced.class) {
        Thread.sleep(1);
      }
      inResumed();
    }
    return null;
  }

  static void inSpan(Span span, Runnable work) {
    try (Scope scope = span.makeCurrent()) {
      work.run();
    } finally {
      span.end();
    }
  }

  static void route(HttpServer server, String path, Route route) {
    server.createContext(path, exchange -> {
      int status = 200;
      try {
        route.serve();
      } catch (Exception failure) {
        status = 500;
      }
      exchange.getResponseHeaders().add("span", Span.current().getSpanContext().getSpanId());
      // JDK 8 closes the connection after an answer with no body, and does not say so.
      exchange.getResponseHeaders().add("connection", "close");
      exchange.sendResponseHeaders(status, -1);
      exchange.close();
    });
  }

  public static void main(String[] args) throws Exception {
    HttpServer server = HttpServer.create(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0), 100);
    server.setExecutor(THREADS);
    route(server, "/plain", Traced::inPlain);
    route(server, "/executor", () -> POOL.submit(Traced::inExecutor).get());
    route(server, "/future", () -> CompletableFuture.runAsync(() -> {}).thenRunAsync(Traced::inFuture, POOL).get());
    route(server, "/reactor", () -> Mono.just(1).publishOn(Schedulers.parallel()).map(one -> inReactor()).block());
    route(server, "/kotlin", () -> BuildersKt.runBlocking(Dispatchers.getDefault(), (scope, next) -> inKotlin()));
    route(server, "/resumed", () -> THREADS.submit(Traced::resumeOften).get());
    route(server, "/child", () -> inSpan(TRACER.spanBuilder("child").startSpan(), Traced::inChild));
    route(server, "/slow", () -> {
      inSlow();
      Thread.sleep(1500);
    });
    route(server, "/afterwards", () -> THREADS.submit(() -> {
      // Longer than the agent keeps a request that nothing refers to.
      Thread.sleep(3500);
      inAfterwards();
      System.out.println("afterwards");
      return null;
    }));
    route(server, "/failing", () -> Integer.parseInt("x"));
    route(server, "/named", () -> {
      try (Work work = Work.start("named")) {
        inSpan(TRACER.spanBuilder("call").setNoParent().setSpanKind(SpanKind.CLIENT).startSpan(), Traced::inNamed);
      }
    });
    route(server, "/manual", () -> {
      String url = "GET /users/" + System.nanoTime() + "/cart?token=1";
      inSpan(TRACER.spanBuilder(url).setSpanKind(SpanKind.SERVER).startSpan(), () -> {});
    });
    // Shares the carriers with the requests, and belongs to none.
    Future<?> background = THREADS.submit(() -> {
      for (; ; Thread.sleep(10)) inBackground();
    });
    server.start();
    System.out.println("port " + server.getAddress().getPort() + ".");
    System.in.read();
    background.cancel(true);
    server.stop(1);
    System.exit(0);
  }
}
