import { printable } from '../../profile/printable.ts';

/** Untrusted text that can be no link, image, tag or mention. */
export function markdownText(text: string): string {
  return printable(text)
    .replace(/[\\`*_[\]<>|~&#!$]|(?<=\w):(?=\/\/)|(?<=www)\./g, '\\$&')
    .replaceAll('@', '@\u200b');
}

/** An untrusted name, also for a table's cell. */
export function markdownCode(name: string): string {
  return `\`${printable(name).replaceAll('`', "'").replaceAll('|', '\u2223')}\``;
}

/** The cells are Markdown already. All columns but the first are figures. */
export function markdownTable([header, ...rows]: string[][]): string {
  const rule = header.map((_, column) => (column === 0 ? '---' : '---:'));
  return [header, rule, ...rows].map((cells) => `| ${cells.join(' | ')} |`).join('\n');
}
