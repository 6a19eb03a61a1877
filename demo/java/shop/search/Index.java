package shop.search;

import java.text.Normalizer;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import shop.platform.Product;

final class Index {
  private static final Pattern SEPARATORS = Pattern.compile("[^\\p{L}]+");

  private final Map<String, List<Product>> postings = new TreeMap<>();
  private final int size;

  Index(List<Product> products) {
    size = products.size();
    products.forEach(this::add);
  }

  Set<String> terms() {
    return postings.keySet();
  }

  List<Product> top(String query, int limit) {
    Map<Product, Double> scores = new HashMap<>();
    for (String term : tokenise(query)) score(term, scores);
    return scores.entrySet().stream()
        .sorted(Map.Entry.<Product, Double>comparingByValue().reversed())
        .limit(limit)
        .map(Map.Entry::getKey)
        .collect(Collectors.toList());
  }

  private void score(String term, Map<Product, Double> scores) {
    List<Product> matches = postings.getOrDefault(term, Collections.emptyList());
    double rarity = Math.log(1 + (double) size / (1 + matches.size()));
    for (Product product : matches) scores.merge(product, rarity / Math.sqrt(product.title.length()), Double::sum);
  }

  private void add(Product product) {
    for (String term : tokenise(product.title)) postings.computeIfAbsent(term, key -> new ArrayList<>()).add(product);
  }

  private static String[] tokenise(String text) {
    return SEPARATORS.split(Normalizer.normalize(text, Normalizer.Form.NFKC).toLowerCase(Locale.ROOT));
  }
}
