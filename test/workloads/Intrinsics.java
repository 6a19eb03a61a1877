import java.math.BigInteger;
import java.security.MessageDigest;
import java.util.zip.CRC32;

/** CPU in hand-written stubs, each with a frame layout of its own. */
public class Intrinsics {
    private static final byte[] DATA = new byte[4096];
    private static final BigInteger LARGE = BigInteger.valueOf(7).pow(900);
    private static MessageDigest sha256;
    static volatile long result;

    static void digest(int repeats) {
        while (repeats-- > 0) sha256.update(DATA);
    }

    static void checksum(int repeats) {
        CRC32 crc = new CRC32();
        while (repeats-- > 0) crc.update(DATA, 0, DATA.length);
        result = crc.getValue();
    }

    static void mathematics(int repeats) {
        double sum = 0;
        for (int i = 1; i <= repeats * 10; i++) sum += Math.sin(i) + Math.log(i) + Math.pow(i, 0.3);
        result = (long) sum;
    }

    static void multiply(int repeats) {
        while (repeats-- > 0) result = LARGE.multiply(LARGE.add(BigInteger.ONE)).bitLength();
    }

    public static void main(String[] args) throws Exception {
        sha256 = MessageDigest.getInstance("SHA-256");
        new Phases()
            .add("Intrinsics.digest", 0.4, Intrinsics::digest)
            .add("Intrinsics.checksum", 0.1, Intrinsics::checksum)
            .add("Intrinsics.mathematics", 0.3, Intrinsics::mathematics)
            .add("Intrinsics.multiply", 0.2, Intrinsics::multiply)
            .run(args[0]);
    }
}
