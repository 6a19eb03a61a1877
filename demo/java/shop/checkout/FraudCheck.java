package shop.checkout;

import java.util.Arrays;
import java.util.Random;

/** Scores an order by how far its total is from the customer's earlier ones. */
final class FraudCheck {
  double score(double total, Random random) {
    double[] history = loadHistory(random);
    Arrays.sort(history);
    return density(history, total) / density(history, history[history.length / 2]);
  }

  private static double[] loadHistory(Random random) {
    return random.doubles(400, 5, 2000).toArray();
  }

  private static double density(double[] history, double total) {
    double density = 0;
    for (double earlier : history) {
      double distance = (earlier - total) / 150;
      density += Math.exp(-distance * distance);
    }
    return density;
  }
}
