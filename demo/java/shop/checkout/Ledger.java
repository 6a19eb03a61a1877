package shop.checkout;

import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.io.UncheckedIOException;
import java.nio.charset.StandardCharsets;
import java.util.List;
import java.util.zip.GZIPOutputStream;
import shop.platform.Json;
import shop.platform.Product;

final class Ledger {
  private final ByteArrayOutputStream segment = new ByteArrayOutputStream();

  void flush(List<Product> sold) {
    segment.reset();
    try (OutputStream out = new GZIPOutputStream(segment)) {
      for (Product product : sold) out.write(Json.write(product.toFields()).getBytes(StandardCharsets.UTF_8));
    } catch (IOException failure) {
      throw new UncheckedIOException(failure);
    }
  }
}
