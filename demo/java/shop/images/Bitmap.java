package shop.images;

import java.util.Arrays;
import java.util.Random;
import java.util.zip.Deflater;

/** A square grey image. */
final class Bitmap {
  private static final int[] BLUR = {1, 2, 1, 2, 4, 2, 1, 2, 1};
  private static final int[] SHARPEN = {0, -4, 0, -4, 32, -4, 0, -4, 0};

  private final int side;
  private final byte[] pixels;

  private Bitmap(int side) {
    this.side = side;
    this.pixels = new byte[side * side];
  }

  static Bitmap decode(int side, Random random) {
    Bitmap bitmap = new Bitmap(side);
    for (int i = 0; i < side * side; i++) bitmap.pixels[i] = (byte) (120 + 100 * Math.sin(i / 41.0) + random.nextInt(8));
    return bitmap;
  }

  Bitmap resize(int newSide) {
    Bitmap resized = new Bitmap(newSide);
    double scale = (double) side / newSide;
    for (int y = 0; y < newSide; y++) {
      for (int x = 0; x < newSide; x++) resized.pixels[y * newSide + x] = (byte) interpolate(x * scale, y * scale);
    }
    return resized;
  }

  Bitmap blur() {
    return convolve(BLUR);
  }

  Bitmap sharpen() {
    return convolve(SHARPEN);
  }

  byte[] compress() {
    Deflater deflater = new Deflater();
    deflater.setInput(pixels);
    deflater.finish();
    byte[] compressed = new byte[pixels.length + 64];
    int length = deflater.deflate(compressed);
    deflater.end();
    return Arrays.copyOf(compressed, length);
  }

  private Bitmap convolve(int[] sixteenths) {
    Bitmap result = new Bitmap(side);
    for (int y = 0; y < side; y++) {
      for (int x = 0; x < side; x++) {
        int sum = 0;
        for (int k = 0; k < 9; k++) sum += sixteenths[k] * pixel(x + k % 3 - 1, y + k / 3 - 1);
        result.pixels[y * side + x] = (byte) clamp(sum / 16, 255);
      }
    }
    return result;
  }

  private double interpolate(double x, double y) {
    int left = (int) x;
    int top = (int) y;
    double upper = pixel(left, top) * (left + 1 - x) + pixel(left + 1, top) * (x - left);
    double lower = pixel(left, top + 1) * (left + 1 - x) + pixel(left + 1, top + 1) * (x - left);
    return upper * (top + 1 - y) + lower * (y - top);
  }

  private int pixel(int x, int y) {
    return pixels[clamp(y, side - 1) * side + clamp(x, side - 1)] & 255;
  }

  private static int clamp(int value, int max) {
    return Math.max(0, Math.min(max, value));
  }
}
