/** A terminal obeys controls, and the marks of direction, such as U+202E, reorder the text around them anywhere. */
const UNPRINTABLE = /[\p{Cc}\p{Bidi_Control}\u2028\u2029]/gu;

/** Untrusted text, such as a frame's name, made safe to show on one line. */
export function printable(text: string): string {
  return text.replace(UNPRINTABLE, '\ufffd');
}

export function printableLines(text: string): string {
  return text.split('\n').map(printable).join('\n');
}

/** Indented JSON that a terminal only shows, and that parses to the same value. */
export function printableJson(value: unknown): string {
  return JSON.stringify(value, null, 2).replace(UNPRINTABLE, (character) =>
    character === '\n' ? character : `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`,
  );
}
