package shop.checkout;

import java.math.BigDecimal;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.regex.Pattern;
import shop.platform.Product;

/** Holds the regression that the demo's newer release brings: it compiles each pattern anew for every item. */
final class Promotions {
  private static final String[] SKU_PATTERNS = {
    "(LAMP|STOOL)-[1-4]\\d{4}", "KETTLE-\\d{3}(00|50)", "(JACKET|BLANKET)-9\\d+", "[A-Z]+-\\d*777\\d*",
  };

  private final boolean reloadsRules;
  private final Map<String, Pattern> compiled = new ConcurrentHashMap<>();

  Promotions(boolean reloadsRules) {
    this.reloadsRules = reloadsRules;
  }

  BigDecimal bestFactor(Product product) {
    int percentOff = 0;
    for (int i = 0; i < SKU_PATTERNS.length; i++) {
      Pattern rule = reloadsRules ? reloadRule(SKU_PATTERNS[i]) : cachedRule(SKU_PATTERNS[i]);
      if (rule.matcher(product.sku).matches()) percentOff = 5 * (i + 1);
    }
    return BigDecimal.valueOf(100 - percentOff, 2);
  }

  private Pattern cachedRule(String source) {
    return compiled.computeIfAbsent(source, Pattern::compile);
  }

  private static Pattern reloadRule(String source) {
    return Pattern.compile(source);
  }
}
