package shop.platform;

import java.util.Random;

public final class Request {
  public final String path;
  public final String customer;
  /** Stands for whatever else the client sent. */
  public final Random random;

  public Request(String path, Random random) {
    this.path = path;
    this.customer = "customer-" + random.nextInt(5000);
    this.random = random;
  }
}
