package shop.platform;

import java.math.BigDecimal;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Random;

public final class Product {
  private static final String[] STYLES = "classic slim rugged woven quilted compact vintage folding".split(" ");
  private static final String[] MATERIALS = "oak linen copper wool bamboo leather ceramic steel".split(" ");
  private static final String[] THINGS = "kettle jacket lamp backpack blanket skillet stool planter".split(" ");

  public final String sku;
  public final String category;
  public final String title;
  public final BigDecimal price;

  public Product(Random random) {
    category = pick(THINGS, random);
    sku = category.toUpperCase() + "-" + (10_000 + random.nextInt(90_000));
    title = pick(STYLES, random) + " " + pick(MATERIALS, random) + " " + category;
    price = BigDecimal.valueOf(499 + random.nextInt(20_000), 2);
  }

  public Map<String, Object> toFields() {
    Map<String, Object> fields = new LinkedHashMap<>();
    fields.put("sku", sku);
    fields.put("title", title);
    fields.put("price", price);
    return fields;
  }

  private static String pick(String[] words, Random random) {
    return words[random.nextInt(words.length)];
  }
}
