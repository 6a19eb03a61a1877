import java.io.IOException;
import java.math.BigDecimal;
import java.net.InetSocketAddress;
import java.nio.charset.StandardCharsets;
import java.security.MessageDigest;
import java.security.NoSuchAlgorithmException;
import java.util.Base64;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import javax.servlet.http.HttpServlet;
import javax.servlet.http.HttpServletRequest;
import javax.servlet.http.HttpServletResponse;
import org.eclipse.jetty.server.Server;
import org.eclipse.jetty.server.handler.gzip.GzipHandler;
import org.eclipse.jetty.servlet.ServletContextHandler;
import org.eclipse.jetty.servlet.ServletHolder;
import org.eclipse.jetty.util.ajax.JSON;

/** Jetty on loopback, with a servlet that searches, sorts, encodes, hashes and compresses. Prints its port. */
public class Shop extends HttpServlet {
    private static final List<String> PRODUCTS =
        IntStream.range(0, 1000).mapToObj(i -> "product " + i * 7919 % 10007).collect(Collectors.toList());

    private static Map<String, Object> offer(String product) {
        Map<String, Object> offer = new HashMap<>();
        offer.put("name", product);
        offer.put("price", String.format("%.2f", BigDecimal.valueOf(product.hashCode() & 0xffff, 2)));
        return offer;
    }

    @Override
    protected void doGet(HttpServletRequest request, HttpServletResponse response) throws IOException {
        Pattern wanted = Pattern.compile("\\d*" + Integer.parseInt(request.getParameter("q")) + "\\d*$");
        byte[] body = JSON.toString(PRODUCTS.stream().filter(wanted.asPredicate()).sorted(Comparator.reverseOrder())
            .limit(40).map(Shop::offer).toArray()).getBytes(StandardCharsets.UTF_8);
        try {
            response.setHeader("Digest", Base64.getEncoder().encodeToString(MessageDigest.getInstance("SHA-256").digest(body)));
        } catch (NoSuchAlgorithmException impossible) {
            throw new IOException(impossible);
        }
        response.setContentType("application/json");
        response.getOutputStream().write(body);
    }

    public static void main(String[] args) throws Exception {
        ServletContextHandler context = new ServletContextHandler();
        context.addServlet(new ServletHolder(new Shop()), "/*");
        context.setGzipHandler(new GzipHandler());
        Server server = new Server(new InetSocketAddress("127.0.0.1", 0));
        server.setHandler(context);
        server.start();
        System.out.println("port " + server.getURI().getPort() + " ready");
    }
}
