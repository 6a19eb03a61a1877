package shop;

import java.io.IOException;
import java.util.Arrays;
import shop.checkout.CheckoutService;
import shop.images.ImageService;
import shop.images.Previews;
import shop.platform.Server;
import shop.search.SearchService;

/** Usage: SERVICE CORES [slow-release] [spikes]. Runs until its standard input closes. */
public final class Main {
  public static void main(String[] args) throws IOException {
    double cores = Double.parseDouble(args[1]);
    boolean slowRelease = Arrays.asList(args).contains("slow-release");
    boolean spikes = Arrays.asList(args).contains("spikes");
    Server server = new Server(cores);
    switch (args[0]) {
      case "checkout":
        new CheckoutService(slowRelease).start(server);
        break;
      case "search":
        new SearchService().start(server, spikes);
        break;
      case "images":
        new ImageService().start(server);
        new Previews().start();
        break;
      default:
        throw new IllegalArgumentException("No such service: " + args[0]);
    }
    // The pipe closes however the demo ends, even on kill -9.
    while (System.in.read() >= 0) {}
    System.exit(0);
  }
}
