package shop.platform;

import java.util.Random;

public final class Request {
  public final String endpoint;
  /** What a request must do only once, it does in its last round. */
  public final boolean isLastRound;
  public final String customer;
  /** Stands for whatever else the client sent. */
  public final Random random;

  public Request(String endpoint, boolean isLastRound, Random random) {
    this.endpoint = endpoint;
    this.isLastRound = isLastRound;
    this.customer = "customer-" + random.nextInt(5000);
    this.random = random;
  }
}
