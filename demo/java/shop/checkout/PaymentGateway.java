package shop.checkout;

import java.util.Random;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;

/** Stands for another company's service: usually quick, now and then slow, and sometimes down. */
final class PaymentGateway {
  void charge(Random random) {
    if (random.nextInt(25) == 0) verifyWithBank(random);
    awaitReply(5 + random.nextInt(10));
    if (random.nextInt(40) == 0) throw new IllegalStateException("The payment gateway is unavailable");
  }

  private static void verifyWithBank(Random random) {
    awaitReply(300 + random.nextInt(400));
  }

  private static void awaitReply(int millis) {
    LockSupport.parkNanos(TimeUnit.MILLISECONDS.toNanos(millis));
  }
}
