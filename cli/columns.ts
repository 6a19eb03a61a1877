import { printable } from '../profile/printable.ts';

const MAX_CELL_LENGTH = 400;

/** Prints untrusted cells in columns. */
export function printColumns(heading: string[], rows: string[][]): void {
  const cellOf = (text: string): string => printable(text.replaceAll('\n', '; ')).slice(0, MAX_CELL_LENGTH) || '-';
  const lines = [heading, ...rows].map((cells) => cells.map(cellOf));
  const widths = heading.map((_, column) => Math.max(...lines.map((cells) => cells[column].length)));
  for (const cells of lines) {
    const padded = cells.map((cell, column) => cell.padEnd(widths[column]));
    console.log(padded.join('  ').trimEnd());
  }
}
