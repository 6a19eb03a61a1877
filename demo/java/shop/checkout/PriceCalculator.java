package shop.checkout;

import java.math.BigDecimal;
import java.math.MathContext;
import java.math.RoundingMode;
import java.util.List;
import shop.platform.Product;

final class PriceCalculator {
  private static final BigDecimal TAX_FACTOR = new BigDecimal("1.19");
  private static final BigDecimal EXCHANGE_RATE = new BigDecimal("1.0837");

  private final Promotions promotions;

  PriceCalculator(Promotions promotions) {
    this.promotions = promotions;
  }

  BigDecimal total(List<Product> cart) {
    return cart.stream().map(this::priceOf).reduce(BigDecimal.ZERO, BigDecimal::add);
  }

  private BigDecimal priceOf(Product product) {
    BigDecimal discounted = product.price.multiply(promotions.bestFactor(product));
    return convertCurrency(discounted.multiply(TAX_FACTOR));
  }

  private static BigDecimal convertCurrency(BigDecimal amount) {
    return amount.divide(EXCHANGE_RATE, MathContext.DECIMAL128).setScale(2, RoundingMode.HALF_EVEN);
  }
}
