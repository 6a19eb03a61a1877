package shop.search;

import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import shop.platform.Product;
import shop.platform.Request;
import shop.platform.Router;
import shop.platform.Server;

public final class SearchService {
  private volatile Index index = buildIndex(new Random(1));
  private final Synonyms synonyms = new Synonyms();

  public void start(Server server, boolean spikes) {
    Router router = new Router(this, 20).route("GET /search", "search", 2).route("GET /suggest", "suggest", 3);
    synonyms.start();
    server.serve(router, 2, server.traffic(0.85));
    server.startPool("index-rebuild", 2, server.spikes(0.15, spikes ? 6 : 0.15), random -> index = buildIndex(random));
  }

  public List<Map<String, Object>> search(Request request) {
    String query = new Product(request.random).title;
    if (request.isLastRound) query = synonyms.expand(query);
    return index.top(query, 20).stream().map(Product::toFields).collect(Collectors.toList());
  }

  public List<String> suggest(Request request) {
    StringBuilder typed = new StringBuilder(new Product(request.random).category);
    typed.deleteCharAt(request.random.nextInt(typed.length()));
    return Speller.closest(typed.toString(), index.terms(), 5);
  }

  private static Index buildIndex(Random random) {
    return new Index(Stream.generate(() -> new Product(random)).limit(600).collect(Collectors.toList()));
  }
}
