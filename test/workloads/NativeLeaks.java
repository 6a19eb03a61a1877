import java.lang.reflect.Field;
import java.lang.reflect.Method;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.zip.Deflater;

/**
 * Keeps 32 MiB of native memory at each of several sites, and frees ten times as much at another.
 * It waits for a line of input before that, after it, and after it has freed what Unsafe gave.
 */
public class NativeLeaks {
    private static final int SITE_BYTES = 32 << 20;
    private static final List<Object> KEPT = new ArrayList<>();
    private static final List<Long> ADDRESSES = new ArrayList<>();
    private static Object unsafe;

    static Object callUnsafe(String name, long argument) throws Exception {
        if (unsafe == null) {
            Field field = Class.forName("sun.misc.Unsafe").getDeclaredField("theUnsafe");
            field.setAccessible(true);
            unsafe = field.get(null);
        }
        Method method = unsafe.getClass().getMethod(name, long.class);
        return method.invoke(unsafe, argument);
    }

    static void early() throws Exception {
        callUnsafe("allocateMemory", SITE_BYTES);
    }

    static void buffers() {
        for (int i = 0; i < SITE_BYTES / 16384; i++) KEPT.add(ByteBuffer.allocateDirect(16384));
    }

    static void unsafe() throws Exception {
        for (int i = 0; i < SITE_BYTES / 8192; i++) ADDRESSES.add((Long) callUnsafe("allocateMemory", 8192));
    }

    // zlib takes a little more than 256 KiB for each.
    static void deflaters() {
        for (int i = 0; i < SITE_BYTES >> 18; i++) KEPT.add(new Deflater());
    }

    // The library is loaded only now.
    static void library() {
        Natives.allocate(SITE_BYTES, true);
    }

    static void decoy() {
        Natives.allocate(10 * SITE_BYTES, false);
    }

    static void await(String text) throws Exception {
        System.out.println(text);
        System.in.read();
    }

    public static void main(String[] args) throws Exception {
        early();
        await("waiting");
        buffers();
        unsafe();
        deflaters();
        library();
        decoy();
        await("leaked");
        for (long address : ADDRESSES) callUnsafe("freeMemory", address);
        await("freed");
    }
}
