/** StringBuilder loops, where bare AsyncGetCallTrace loses nearly every sample. */
public class Strings {
    private static final StringBuilder TEXT = new StringBuilder(new String(new char[20000]));
    static volatile long result;

    static void rotate(int repeats) {
        while (repeats-- > 0) TEXT.append("0123456789").delete(0, 10);
    }

    static void build(int repeats) {
        while (repeats-- > 0) {
            StringBuilder line = new StringBuilder();
            for (int i = 0; i < 20; i++) line.append("item ").append(i).append(',');
            result = line.toString().length();
        }
    }

    static void search(int repeats) {
        while (repeats-- > 0) result = TEXT.indexOf("absent", 19000 + (repeats & 7));
    }

    public static void main(String[] args) {
        new Phases()
            .add("Strings.rotate", 0.5, Strings::rotate)
            .add("Strings.build", 0.3, Strings::build)
            .add("Strings.search", 0.2, Strings::search)
            .run(args[0]);
    }
}
