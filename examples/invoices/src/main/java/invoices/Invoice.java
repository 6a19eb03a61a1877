package invoices;

import java.math.BigDecimal;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;

public record Invoice(List<Line> lines) {
    public record Line(String item, int quantity, BigDecimal price) {}

    public static Invoice parse(String text) {
        List<Line> lines = new ArrayList<>();
        for (String row : text.split("\n")) {
            String[] cells = row.split(";");
            lines.add(new Line(cells[0], Integer.parseInt(cells[1]), new BigDecimal(cells[2])));
        }
        return new Invoice(lines);
    }

    public String render() {
        StringBuilder text = new StringBuilder();
        lines.stream()
                .sorted(Comparator.comparing(Line::item))
                .forEach(line -> text.append(line.item() + ";" + line.quantity() + ";" + line.price() + "\n"));
        return text.toString();
    }

    public BigDecimal total() {
        BigDecimal total = BigDecimal.ZERO;
        for (Line line : lines) total = total.add(line.price().multiply(BigDecimal.valueOf(line.quantity())));
        return total;
    }

    /** The check digits of a payment's reference. */
    public static int checkDigits(String text) {
        int remainder = 0;
        for (int i = 0; i < text.length(); i++) remainder = (remainder * 256 + text.charAt(i)) % 97;
        return 98 - remainder;
    }
}
