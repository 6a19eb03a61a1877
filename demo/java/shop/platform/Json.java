package shop.platform;

import java.util.Map;

public final class Json {
  private final StringBuilder out = new StringBuilder();

  public static String write(Object value) {
    Json json = new Json();
    json.writeValue(value);
    return json.out.toString();
  }

  private void writeValue(Object value) {
    if (value instanceof Map) writeObject((Map<?, ?>) value);
    else if (value instanceof Iterable) writeArray((Iterable<?>) value);
    else if (value instanceof Number) out.append(value);
    else writeString(String.valueOf(value));
  }

  private void writeObject(Map<?, ?> fields) {
    out.append('{');
    fields.forEach(
        (name, value) -> {
          separate();
          writeString(name.toString());
          out.append(':');
          writeValue(value);
        });
    out.append('}');
  }

  private void writeArray(Iterable<?> items) {
    out.append('[');
    for (Object item : items) {
      separate();
      writeValue(item);
    }
    out.append(']');
  }

  private void separate() {
    char last = out.charAt(out.length() - 1);
    if (last != '{' && last != '[') out.append(',');
  }

  private void writeString(String text) {
    out.append('"');
    for (int i = 0; i < text.length(); i++) {
      char letter = text.charAt(i);
      if (letter == '"' || letter == '\\') out.append('\\');
      out.append(letter);
    }
    out.append('"');
  }
}
