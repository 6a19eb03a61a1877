package shop;

import com.sun.net.httpserver.HttpServer;
import fleetflame.Work;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.Socket;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Scanner;
import java.util.concurrent.Callable;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.ReentrantReadWriteLock;
import java.util.regex.Pattern;

/** A web shop that mostly waits for its database. A line {@code NAME=NUMBER} of input changes a setting. */
public class Shop {
  static final Map<String, Integer> SETTINGS = new ConcurrentHashMap<>();
  static final ExecutorService HELPERS = Executors.newFixedThreadPool(16);
  static final ThreadLocal<Work> CURRENT = new ThreadLocal<>();
  static int databasePort;
  static volatile Object sink;

  static int setting(String name, int usual) {
    return SETTINGS.getOrDefault(name, usual);
  }

  public static void main(String[] args) throws Exception {
    databasePort = Integer.parseInt(args[0]);
    Catalog.load();
    HttpServer server = HttpServer.create(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0), 512);
    server.setExecutor(Executors.newFixedThreadPool(32));
    route(server, "/cart", Shop::cart);
    route(server, "/search", Shop::search);
    route(server, "/order", Shop::order);
    Executors.newScheduledThreadPool(1).scheduleWithFixedDelay(Catalog::refresh, 1, 1, TimeUnit.SECONDS);
    server.start();
    System.out.println("port " + server.getAddress().getPort() + " is open");
    for (Scanner input = new Scanner(System.in); input.hasNextLine(); ) {
      String[] pair = input.nextLine().split("=");
      if (pair.length == 1) SETTINGS.remove(pair[0]);
      else SETTINGS.put(pair[0], Integer.parseInt(pair[1]));
      if (pair[0].equals("connections")) Pool.resize(setting("connections", Pool.USUAL_SIZE));
    }
    System.exit(0);
  }

  static void route(HttpServer server, String path, Callable<Object> handler) {
    server.createContext(path, exchange -> {
      int status = 204;
      try (Work work = Work.start("GET " + path)) {
        CURRENT.set(work);
        try {
          sink = handler.call();
        } catch (Exception error) {
          work.fail();
          status = 500;
        }
      }
      exchange.sendResponseHeaders(status, -1);
      exchange.close();
    });
  }

  static Object cart() throws Exception {
    Catalog.find(7);
    Stock.load();
    for (int item = setting("reviews", 0); item > 0; item--) Reviews.load();
    Export.buffer();
    return Pricing.total() + Page.render();
  }

  static Object search() throws Exception {
    Catalog.find(11);
    Search.isValid();
    Search.parseFilters();
    HELPERS.submit(CURRENT.get().wrap((Callable<Integer>) Suggestions::fetch)).get();
    return Page.render();
  }

  static Object order() throws Exception {
    Stock.load();
    Payment.charge();
    Ledger.append();
    return Page.render();
  }
}

/** Connections to a database that is sent a number of milliseconds, and answers after that long. */
class Pool {
  static final int USUAL_SIZE = 8;
  static final Semaphore FREE = new Semaphore(USUAL_SIZE, true);
  static final ConcurrentLinkedQueue<Socket> IDLE = new ConcurrentLinkedQueue<>();
  static int size = USUAL_SIZE;

  static synchronized void resize(int wanted) {
    if (wanted > size) FREE.release(wanted - size);
    else FREE.acquireUninterruptibly(size - wanted);
    size = wanted;
  }

  static void borrow() {
    FREE.acquireUninterruptibly();
  }

  static int query(int millis) throws IOException {
    Socket socket = IDLE.poll();
    if (socket == null) socket = new Socket(InetAddress.getLoopbackAddress(), Shop.databasePort);
    socket.getOutputStream().write(millis);
    int answer = socket.getInputStream().read();
    IDLE.add(socket);
    return answer;
  }
}

class Stock {
  static void load() throws IOException {
    Pool.borrow();
    try {
      Pool.query(Shop.setting("stockMillis", 25));
    } finally {
      Pool.FREE.release();
    }
  }
}

class Reviews {
  static void load() throws IOException {
    Pool.query(3);
  }
}

class Suggestions {
  static int fetch() throws IOException {
    return Pool.query(Shop.setting("suggestionMillis", 10));
  }
}

class Payment {
  static void charge() throws Exception {
    for (int attempt = Shop.setting("declines", 0); attempt > 0; attempt--) backOff();
    Pool.query(Shop.setting("paymentMillis", 20));
  }

  static void backOff() throws InterruptedException {
    Thread.sleep(40);
  }
}

class Ledger {
  static synchronized void append() throws Exception {
    Pool.query(3);
    audit();
  }

  static void audit() throws InterruptedException {
    int millis = Shop.setting("auditMillis", 0);
    if (millis > 0) Thread.sleep(millis);
  }
}

class Catalog {
  static final ReentrantReadWriteLock LOCK = new ReentrantReadWriteLock();
  static final Map<Integer, String> PRODUCTS = new HashMap<>();

  static void load() {
    for (int id = 0; id < 100_000; id++) PRODUCTS.put(id, "product " + id);
  }

  static String find(int id) {
    LOCK.readLock().lock();
    try {
      return PRODUCTS.get(id);
    } finally {
      LOCK.readLock().unlock();
    }
  }

  static void refresh() {
    LOCK.writeLock().lock();
    try {
      for (int page = Shop.setting("refreshPages", 0); page > 0; page--) Pool.query(100);
    } catch (IOException error) {
      throw new IllegalStateException(error);
    } finally {
      LOCK.writeLock().unlock();
    }
    for (int times = Shop.setting("collections", 0); times > 0; times--) System.gc();
  }
}

class Pricing {
  static long total() {
    return applyRules(Shop.setting("rules", 100));
  }

  static long applyRules(int rules) {
    long price = 1;
    for (int step = rules * 2000; step > 0; step--) price = price * 6364136223846793005L + (price >>> 29);
    return price;
  }
}

class Page {
  static String render() {
    StringBuilder page = new StringBuilder();
    for (int row = 0; row < 2000; row++) page.append("<li>").append(row).append("</li>");
    return page.toString();
  }
}

class Export {
  static final Object[] RECENT = new Object[16];
  static int next;

  /** Its rows live through a collection or two, which makes each one slow. */
  static void buffer() {
    int count = Shop.setting("exportRows", 0);
    List<Object> rows = new ArrayList<>(count);
    for (int row = 0; row < count; row++) rows.add(new long[4]);
    RECENT[next++ & 15] = rows;
  }
}

class Search {
  static final Pattern WORDS = Pattern.compile("(.*a){6}b");

  static boolean isValid() {
    char[] text = new char[Shop.setting("searchLength", 4)];
    java.util.Arrays.fill(text, 'a');
    return WORDS.matcher(new String(text)).matches();
  }

  static int parseFilters() {
    int total = 0;
    for (int filter = Shop.setting("badFilters", 0); filter > 0; filter--) {
      try {
        total += Integer.parseInt("none");
      } catch (NumberFormatException error) {
        total--;
      }
    }
    return total;
  }
}
