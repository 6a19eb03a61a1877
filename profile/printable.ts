/** A terminal obeys controls, and the marks of direction, such as U+202E, reorder the text around them anywhere. */
const UNPRINTABLE = /[\p{Cc}\p{Bidi_Control}\u2028\u2029]/gu;

/** Untrusted text, such as a frame's name, made safe to show on one line. */
export function printable(text: string): string {
  return text.replace(UNPRINTABLE, '\ufffd');
}

export function printableLines(text: string): string {
  return text.split(/\r?\n/).map(printable).join('\n');
}

/** JSON that a terminal only shows, and that parses to the same value. */
export function escapedJson(json: string): string {
  return json.replace(UNPRINTABLE, (character) =>
    character === '\n' ? character : `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`,
  );
}

export function printableJson(value: unknown): string {
  return escapedJson(JSON.stringify(value, null, 2));
}
