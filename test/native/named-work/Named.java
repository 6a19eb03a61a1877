import fleetflame.Work;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;

/** Names its work with the Java API: once with whatever agent it has, and again after each line of input. */
public final class Named {
  static volatile Object sink;

  static void burn() {
    for (int step = 0; step < 1_000_000; step++) sink = new long[] {System.nanoTime()};
  }

  static void parse() {
    burn();
  }

  static void validate() {
    burn();
  }

  static void store() {
    burn();
  }

  static void unnamed() {
    burn();
  }

  static void job(ExecutorService pool) throws Exception {
    try (Work parsing = Work.request("job: parse")) {
      try (Work validating = Work.start("job: validate \ud83d\ude00")) {
        validate();
        validating.fail();
      }
      parse();
      pool.submit(parsing.wrap(Named::store)).get();
    }
    pool.submit(Named::unnamed).get();
    for (int i = 0; i < 1000; i++) Work.start("item " + i).close();
  }

  public static void main(String[] args) throws Exception {
    ExecutorService pool = Executors.newSingleThreadExecutor();
    job(pool);
    System.out.println("done 0");
    for (int round = 1; System.in.read() >= 0; round++) {
      // The API looks for an agent once a second.
      if (round == 1) Thread.sleep(1000);
      job(pool);
      System.out.println("done " + round);
    }
    pool.shutdown();
  }
}
