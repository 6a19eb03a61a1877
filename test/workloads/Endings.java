import java.lang.reflect.Field;
import java.util.ArrayList;
import java.util.List;

/** Ends its JVM in one way. Usage: Endings exit|throw|fillHeap|crash|wait */
public class Endings {
    static void fillHeap() {
        List<byte[]> kept = new ArrayList<>();
        while (true) kept.add(new byte[1 << 18]);
    }

    static void crash() throws Exception {
        Class<?> unsafe = Class.forName("sun.misc.Unsafe");
        Field instance = unsafe.getDeclaredField("theUnsafe");
        instance.setAccessible(true);
        unsafe.getMethod("putAddress", long.class, long.class).invoke(instance.get(null), 0L, 0L);
    }

    public static void main(String[] args) throws Exception {
        System.out.println("started");
        if (args[0].equals("exit")) System.exit(3);
        if (args[0].equals("throw")) throw new IllegalStateException("no config");
        if (args[0].equals("fillHeap")) fillHeap();
        if (args[0].equals("crash")) crash();
        if (args[0].equals("wait")) System.in.read();
    }
}
