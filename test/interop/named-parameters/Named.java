import java.lang.reflect.Executable;
import java.lang.reflect.Parameter;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;

/** Compiled with -parameters. Three times, it prints what reflection says of them and waits for a line. */
public class Named {
    Named(long owner) {}

    static void order(final String item, int count) {}

    static void order(List<String> items) {}

    public static void main(String[] args) throws Exception {
        for (int round = 0; round < 3; round++) {
            order("tea", 1);
            List<Executable> all = new ArrayList<>(Arrays.asList(Named.class.getDeclaredMethods()));
            all.addAll(Arrays.asList(Named.class.getDeclaredConstructors()));
            List<String> names = new ArrayList<>();
            for (Executable each : all) {
                for (Parameter parameter : each.getParameters()) names.add(parameter.getName() + ":" + parameter.getModifiers());
            }
            names.sort(null);
            System.out.println(names + "\nscene " + round);
            System.in.read();
        }
    }
}
