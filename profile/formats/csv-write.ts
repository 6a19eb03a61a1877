import { stringify } from 'csv-stringify/sync';

interface Table {
  unit: string;
  total: number;
  functions: { name: string; kind: string; self: number; total: number }[];
}

/** A name that a spreadsheet would take for a formula gets a `'` before it. Without the BOM, Excel misreads UTF-8. */
export function writeCsv({ unit, total, functions }: Table, by = 'function'): Uint8Array {
  const percent = (weight: number): string => ((100 * weight) / total).toFixed(4);
  const header = [by, 'kind', `self_${unit}`, `total_${unit}`, 'self_percent', 'total_percent'];
  const rows = functions.map((row) => [
    row.name,
    row.kind,
    ...[row.self, row.total].map(BigInt),
    ...[row.self, row.total].map(percent),
  ]);
  // Where ";" or a tab separates cells, a spreadsheet would start a new one inside a name that is not quoted.
  const options = { bom: true, escape_formulas: true, record_delimiter: 'windows', quoted_match: /[;\t\r\n]/ };
  return Buffer.from(stringify([header, ...rows], options));
}
