package shop.search;

import java.util.Collections;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;

/** Holds its lock while it waits for another service, so that searches queue up behind each refresh. */
final class Synonyms {
  private static final long PAUSE_MS = 1500;
  private static final long DOWNLOAD_MS = 250;

  private Map<String, String> byWord = Collections.emptyMap();

  void start() {
    Thread thread = new Thread(this::keepFresh, "synonyms");
    thread.setDaemon(true);
    thread.start();
  }

  synchronized String expand(String query) {
    return byWord.getOrDefault(query, query);
  }

  private void keepFresh() {
    while (true) {
      LockSupport.parkNanos(TimeUnit.MILLISECONDS.toNanos(PAUSE_MS));
      refresh();
    }
  }

  private synchronized void refresh() {
    byWord = download();
  }

  private static Map<String, String> download() {
    LockSupport.parkNanos(TimeUnit.MILLISECONDS.toNanos(DOWNLOAD_MS));
    return Collections.singletonMap("sofa", "sofa couch");
  }
}
