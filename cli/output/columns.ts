import { printable } from '../../profile/printable.ts';
import { formatCount } from './text.ts';

const MAX_CELL_LENGTH = 400;

function cellOf(text: string): string {
  const whole = printable(text.replaceAll('\n', '; ')) || '-';
  return whole.length > MAX_CELL_LENGTH ? `${whole.slice(0, MAX_CELL_LENGTH - 1)}…` : whole;
}

/** Prints untrusted cells in columns. The first `figures` of them are aligned to the right. */
export function printColumns(heading: string[], rows: string[][], figures = 0): void {
  const lines = [heading, ...rows].map((cells) => cells.map(cellOf));
  const widths = heading.map((_, column) => lines.reduce((most, cells) => Math.max(most, cells[column].length), 0));
  for (const cells of lines) {
    const padded = cells.map((cell, column) =>
      column < figures ? cell.padStart(widths[column]) : cell.padEnd(widths[column]),
    );
    console.log(padded.join('  ').trimEnd());
  }
}

export function printLeftOut(count: number): void {
  if (count > 0) console.log(`\n${formatCount(count)} more. Raise --limit to list them.`);
}
