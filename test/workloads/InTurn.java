/** Runs several workloads in one JVM. Usage: InTurn CPU_SECONDS_EACH CLASS... */
public class InTurn {
    public static void main(String[] args) throws ReflectiveOperationException {
        for (int i = 1; i < args.length; i++) {
            Class.forName(args[i]).getMethod("main", String[].class).invoke(null, (Object) new String[] {args[0]});
        }
    }
}
