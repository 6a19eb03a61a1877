package shop.images;

import java.util.Base64;
import java.util.Random;
import shop.platform.Request;
import shop.platform.Router;
import shop.platform.Server;

public final class ImageService {
  private volatile Bitmap original = Bitmap.decode(256, new Random(1));

  public void start(Server server) {
    Router router =
        new Router(this, 2)
            .route("GET /images/{id}/thumbnail", "thumbnail", 4)
            .route("GET /images/{id}/placeholder", "placeholder", 1);
    server.serve(router, 2, server.traffic(0.7));
    server.startPool("upload", 1, server.traffic(0.3), random -> original = Bitmap.decode(256, random).sharpen());
    // Without this, the start of nine JVMs, which no sample covers, would be the costliest function at first.
    server.startPool("backlog", 1, server.atStart(7), random -> original.blur());
  }

  public String thumbnail(Request request) {
    return encode(original.resize(64 + request.random.nextInt(64)).sharpen());
  }

  public String placeholder(Request request) {
    return encode(original.blur().blur().resize(16));
  }

  private static String encode(Bitmap bitmap) {
    return Base64.getEncoder().encodeToString(bitmap.compress());
  }
}
