package shop.checkout;

import java.math.BigDecimal;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import shop.platform.Product;
import shop.platform.Request;
import shop.platform.Router;
import shop.platform.Server;

public final class CheckoutService {
  private final boolean slowRelease;
  private final PriceCalculator prices;
  private final FraudCheck fraudCheck = new FraudCheck();
  private final PaymentGateway payments = new PaymentGateway();
  private final Ledger ledger = new Ledger();

  public CheckoutService(boolean slowRelease) {
    this.slowRelease = slowRelease;
    this.prices = new PriceCalculator(new Promotions(slowRelease));
  }

  public void start(Server server) {
    Router router = new Router(this, 40).route("GET /cart/{id}", "viewCart", 3).route("POST /orders", "placeOrder", 1);
    // The same traffic costs the slow release more.
    server.serve(router, 2, server.traffic(slowRelease ? 1.3 : 0.8));
    server.startPool("ledger-flush", 1, server.traffic(0.2), random -> ledger.flush(loadCart(random)));
  }

  public Map<String, Object> viewCart(Request request) {
    List<Product> cart = loadCart(request.random);
    return summarise(cart, prices.total(cart));
  }

  public Map<String, Object> placeOrder(Request request) {
    List<Product> cart = loadCart(request.random);
    BigDecimal total = prices.total(cart);
    Map<String, Object> order = summarise(cart, total);
    order.put("risk", fraudCheck.score(total.doubleValue(), request.random));
    if (request.isLastRound) payments.charge(request.random);
    return order;
  }

  private static List<Product> loadCart(Random random) {
    return Stream.generate(() -> new Product(random)).limit(4 + random.nextInt(16)).collect(Collectors.toList());
  }

  private static Map<String, Object> summarise(List<Product> cart, BigDecimal total) {
    Map<String, Object> summary = new LinkedHashMap<>();
    summary.put("items", cart.stream().map(Product::toFields).collect(Collectors.toList()));
    summary.put("total", total);
    return summary;
  }
}
