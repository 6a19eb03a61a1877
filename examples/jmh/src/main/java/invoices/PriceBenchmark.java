package invoices;

import java.math.BigDecimal;
import java.math.RoundingMode;
import org.openjdk.jmh.annotations.Benchmark;
import org.openjdk.jmh.annotations.BenchmarkMode;
import org.openjdk.jmh.annotations.Fork;
import org.openjdk.jmh.annotations.Measurement;
import org.openjdk.jmh.annotations.Mode;
import org.openjdk.jmh.annotations.Scope;
import org.openjdk.jmh.annotations.State;
import org.openjdk.jmh.annotations.Warmup;

/** Single shots of a fixed batch. JMH's other modes run for a fixed time, which costs the same however slow the code is. */
@BenchmarkMode(Mode.SingleShotTime)
@Warmup(iterations = 0)
@Measurement(iterations = 5, batchSize = 2_000_000)
@Fork(1)
@State(Scope.Thread)
public class PriceBenchmark {
    private static final BigDecimal TAX = new BigDecimal("1.19");
    private long cents;

    @Benchmark
    public String grossPrice() {
        return BigDecimal.valueOf(cents++, 2).multiply(TAX).setScale(2, RoundingMode.HALF_UP).toPlainString();
    }
}
