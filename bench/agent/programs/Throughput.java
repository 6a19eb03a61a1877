import java.util.TreeMap;

/** Does steady work 60 frames deep, and prints rounds a second after a warm-up. Usage: Throughput SECONDS */
public class Throughput {
    static volatile int result;

    static void round(int levels) {
        if (levels > 0) {
            round(levels - 1);
            return;
        }
        TreeMap<String, Integer> counts = new TreeMap<>();
        for (int i = 0; i < 2000; i++) counts.merge(Integer.toString(i * 7919 % 1009), 1, Integer::sum);
        result = counts.size();
    }

    static double roundsPerSecond(double seconds) {
        long start = System.nanoTime();
        long rounds = 0;
        for (; System.nanoTime() - start < seconds * 1e9; rounds++) round(60);
        return rounds * 1e9 / (System.nanoTime() - start);
    }

    public static void main(String[] args) {
        roundsPerSecond(Double.parseDouble(args[0]) / 2);
        System.out.println("rounds " + roundsPerSecond(Double.parseDouble(args[0])));
    }
}
