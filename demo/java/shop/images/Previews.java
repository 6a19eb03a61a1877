package shop.images;

import java.util.HashMap;
import java.util.Map;

/** Keeps a preview of every upload under a key that never comes again: a leak of about 8 MB a minute. */
public final class Previews {
  private static final int PREVIEW_BYTES = 14 << 10;
  private static final long PAUSE_MS = 100;
  /** Well short of the heap. Here the previews are thrown away, as a restart would, and the leak begins again. */
  private static final int MOST_PREVIEWS = 1700;
  private static final int UPLOADS_A_COLLECTION = 120;

  private final Map<Long, byte[]> byUpload = new HashMap<>();

  public void start() {
    Thread thread = new Thread(this::receiveUploads, "uploads");
    thread.setDaemon(true);
    thread.start();
  }

  private void receiveUploads() {
    try {
      for (long upload = 1; ; upload++) {
        if (byUpload.size() == MOST_PREVIEWS) byUpload.clear();
        remember(upload);
        // A busy service collects its old generation by itself. This one is too quiet for that.
        if (upload % UPLOADS_A_COLLECTION == 0) System.gc();
        Thread.sleep(PAUSE_MS);
      }
    } catch (InterruptedException stopped) {
      Thread.currentThread().interrupt();
    }
  }

  private void remember(long upload) {
    byUpload.put(upload, new byte[PREVIEW_BYTES]);
  }
}
