package invoices;

import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertTrue;

import java.math.BigDecimal;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import org.junit.Test;

public class InvoiceTest {
    @Test
    public void survivesRendering() {
        // A fixed seed and count make every run do the same work.
        Random random = new Random(1);
        for (int round = Integer.getInteger("invoices", 300_000); round > 0; round--) {
            List<Invoice.Line> lines = new ArrayList<>();
            for (int i = 0; i < 40; i++) {
                BigDecimal price = BigDecimal.valueOf(random.nextInt(100_000), 2);
                lines.add(new Invoice.Line("item " + random.nextInt(1000), 1 + random.nextInt(9), price));
            }
            Invoice invoice = new Invoice(lines);
            String text = invoice.render();
            assertEquals(invoice.total(), Invoice.parse(text).total());
            assertTrue(Invoice.checkDigits(text) >= 2);
        }
    }
}
