import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.math.BigDecimal;
import java.math.RoundingMode;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.TreeMap;
import java.util.regex.Pattern;

/** Usage: CPU_SECONDS ROUNDS. Ordinary work that leaves the JIT many choices. ROUNDS sets what `sign` costs. */
public final class Orders {
  private static final Pattern SKU = Pattern.compile("[A-Z]{3}-\\d*7\\d*");
  private static final BigDecimal RATE = new BigDecimal("1.0837");
  private static volatile long sink;

  public static void main(String[] args) {
    ThreadMXBean threads = ManagementFactory.getThreadMXBean();
    long cpuNanos = (long) (Double.parseDouble(args[0]) * 1e9);
    int rounds = Integer.parseInt(args[1]);
    Random random = new Random();
    while (threads.getCurrentThreadCpuTime() < cpuNanos) {
      for (int i = 0; i < 100; i++) sink += handle(random, rounds);
    }
  }

  private static long handle(Random random, int rounds) {
    List<String> skus = load(random);
    skus.sort(Comparator.naturalOrder());
    String receipt = render(price(count(skus)));
    return sign(receipt.length(), rounds);
  }

  private static List<String> load(Random random) {
    List<String> skus = new ArrayList<>();
    for (int i = 0; i < 60; i++) skus.add((random.nextBoolean() ? "MUG-" : "PEN-") + random.nextInt(400));
    return skus;
  }

  private static Map<String, Integer> count(List<String> skus) {
    Map<String, Integer> counts = new HashMap<>();
    for (String sku : skus) counts.merge(sku, SKU.matcher(sku).matches() ? 2 : 1, Integer::sum);
    return counts;
  }

  private static Map<String, BigDecimal> price(Map<String, Integer> counts) {
    Map<String, BigDecimal> prices = new TreeMap<>();
    counts.forEach((sku, count) -> prices.put(sku, BigDecimal.valueOf(count * 995L, 2).divide(RATE, 2, RoundingMode.HALF_EVEN)));
    return prices;
  }

  private static String render(Map<String, BigDecimal> prices) {
    StringBuilder text = new StringBuilder();
    prices.forEach((sku, price) -> text.append(sku.toLowerCase()).append(": ").append(price.toPlainString()).append('\n'));
    return text.toString();
  }

  private static long sign(long state, int rounds) {
    for (int i = 0; i < rounds; i++) state = (state ^ state >>> 29) * 0xbf58476d1ce4e5b9L + i;
    return state;
  }
}
