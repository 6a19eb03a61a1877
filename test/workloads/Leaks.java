import java.io.ByteArrayOutputStream;
import java.io.InputStream;
import java.lang.ref.WeakReference;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Consumer;

/** Keeps a known number of bytes, beside a decoy that allocates ten times as much. Its arguments are scenes. */
public class Leaks {
    static final int ARRAY_HEADER_BYTES = 16;
    static final List<Object> kept = new ArrayList<>();
    static int chunkBytes = 1024;
    static Object garbage;

    public static void main(String[] args) throws Exception {
        for (String scene : args) {
            String[] parts = scene.split("=");
            int amount = parts.length > 1 ? Integer.parseInt(parts[1]) : 0;
            switch (parts[0]) {
                case "leak": leakMegabytes(amount); break;
                case "chunk": chunkBytes = amount; break;
                case "plugin": runPlugin(); break;
                case "gc": System.gc(); break;
                case "sleep": Thread.sleep(amount); break;
                case "await": System.out.println("waiting " + amount); System.in.read(); break;
                case "exhaust": exhaust(); break;
                default: throw new IllegalArgumentException(scene);
            }
        }
    }

    static void leakMegabytes(int megabytes) {
        for (int i = 0; i < (megabytes << 20) / chunkBytes; i++) {
            leak();
            for (int j = 0; j < 10; j++) decoy();
        }
    }

    // The two share their last frame and their size, so only their callers tell them apart.
    static void leak() { kept.add(chunk()); }

    static void decoy() { garbage = chunk(); }

    static byte[] chunk() { return new byte[chunkBytes - ARRAY_HEADER_BYTES]; }

    static void exhaust() throws InterruptedException {
        for (;;) {
            leakMegabytes(1);
            Thread.sleep(20);
        }
    }

    /** Leaves objects behind whose allocating class is unloaded, unless something holds it. */
    static void runPlugin() throws Exception {
        WeakReference<Object> loader = startPlugin();
        Thread.sleep(1200);
        for (int i = 0; i < 5 && loader.get() != null; i++) System.gc();
        System.out.println(loader.get() == null ? "unloaded" : "still loaded");
    }

    @SuppressWarnings("unchecked")
    static WeakReference<Object> startPlugin() throws Exception {
        ByteArrayOutputStream code = new ByteArrayOutputStream();
        try (InputStream in = Leaks.class.getResourceAsStream("Leaks$Plugin.class")) {
            for (int next; (next = in.read()) >= 0;) code.write(next);
        }
        Class<?> plugin = new ClassLoader(null) {
            Class<?> define() { return defineClass("Leaks$Plugin", code.toByteArray(), 0, code.size()); }
        }.define();
        ((Consumer<List<Object>>) plugin.getConstructor().newInstance()).accept(kept);
        return new WeakReference<>(plugin.getClassLoader());
    }

    public static class Plugin implements Consumer<List<Object>> {
        @Override
        public void accept(List<Object> into) {
            for (int i = 0; i < 4096; i++) into.add(new long[126]);
            // These are sampled too, and each would hold the class if it were held itself.
            for (int i = 0; i < 100_000; i++) into.set(0, new Plugin());
            into.set(0, null);
        }
    }
}
