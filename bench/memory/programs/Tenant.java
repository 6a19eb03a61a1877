import java.util.ArrayList;
import java.util.List;
import java.util.Random;

/**
 * A small, mostly sleeping service. Usage: leak|cache|churn|garbage|steady SEED. It never asks for a collection: all but
 * steady have sessions that outlive a few young ones, and that garbage fills the old generation.
 */
public class Tenant {
    static final int STEP_MS = 100;
    static final int CHUNK_BYTES = 4096 - 16;
    static final int CHUNKS_A_MB = 256;
    static final List<byte[]> kept = new ArrayList<>();
    static Object garbage;

    public static void main(String[] args) throws Exception {
        String kind = args[0];
        Random random = new Random(Long.parseLong(args[1]));
        Object[] settings = new Object[4 * CHUNKS_A_MB];
        for (int i = 0; i < settings.length; i++) settings[i] = new byte[CHUNK_BYTES];
        Object[] sessions = new Object[(kind.equals("garbage") ? 10 : 6) * CHUNKS_A_MB];
        Object[] cache = new Object[(10 + random.nextInt(13)) * CHUNKS_A_MB];
        // A leak takes 15 to 21 MB a minute. A cache of 10 to 22 MB fills in about half a minute.
        double leakedAStep = (15 + 6 * random.nextDouble()) * CHUNKS_A_MB * STEP_MS / 60_000;
        int lookUpsAStep = cache.length * STEP_MS / (15_000 + random.nextInt(15_000));
        int nextSession = 0;
        int nextEntry = 0;
        long start = System.nanoTime();
        for (long step = 1; System.in.available() == 0; step++) {
            for (int i = 0; i < 80; i++) garbage = new byte[CHUNK_BYTES];
            for (int i = 0; i < 40 && !kind.equals("steady"); i++) openSession(sessions, nextSession++ % sessions.length);
            while (kind.equals("leak") && kept.size() < step * leakedAStep) remember();
            for (int i = 0; i < lookUpsAStep; i++) {
                // One warms ever more slowly. The other fills at an even pace, and then evicts its oldest.
                if (kind.equals("cache")) lookUp(cache, random.nextInt(cache.length));
                if (kind.equals("churn")) store(cache, nextEntry++ % cache.length);
            }
            Thread.sleep(Math.max(0, step * STEP_MS - (System.nanoTime() - start) / 1_000_000));
        }
        garbage = new Object[] {settings, sessions, cache};
    }

    static void remember() { kept.add(new byte[CHUNK_BYTES]); }

    static void openSession(Object[] sessions, int place) { sessions[place] = new byte[CHUNK_BYTES]; }

    static void lookUp(Object[] cache, int key) { if (cache[key] == null) store(cache, key); }

    static void store(Object[] cache, int key) { cache[key] = new byte[CHUNK_BYTES]; }
}
