import { ByteReader, ByteWriter } from '../../profile/bytes.ts';
import { SIGNALS, SignalTotals, type SignalValues } from '../../profile/signals.ts';
import { checkVersion } from './packing.ts';

const TOTALS_VERSION = 1;
const PAGE_BYTES = 4096;

/** Most sizes are whole pages. Those are written as their pages, and marked by an odd number. */
function writeValue(writer: ByteWriter, value: number): void {
  const isPages = value > 0 && value % PAGE_BYTES === 0 && value <= Number.MAX_SAFE_INTEGER;
  writer.varint(isPages ? (2 * value) / PAGE_BYTES + 1 : 2 * value);
}

function readValue(reader: ByteReader): number {
  const coded = reader.varint();
  return coded % 2 === 1 ? ((coded - 1) / 2) * PAGE_BYTES : coded / 2;
}

function maskOf(has: (index: number) => boolean): number {
  return SIGNALS.reduce((mask, _, index) => (has(index) ? mask | (1 << index) : mask), 0);
}

/** One window's signals: a bit for each that is known, then their values. The segment's directory has the version. */
export function encodeSignals(values: SignalValues): Uint8Array | undefined {
  const mask = maskOf((index) => values[SIGNALS[index].name] !== undefined);
  if (mask === 0) return undefined;
  const writer = new ByteWriter().varint(mask);
  for (const { name } of SIGNALS) if (values[name] !== undefined) writeValue(writer, values[name]);
  return writer.finish();
}

/** A stored window, or a summary or instance total, which has a blob of `encodeSignalTotals`. */
export interface WithSignals {
  signals?: Uint8Array | null;
}

/** Of a group's summary, or of a series' instance total. */
export interface SignalsRow extends WithSignals {
  ownerId: number;
  startMs: number;
  windows: number;
}

export function addWindowSignals(totals: SignalTotals, window: WithSignals & { durationMs: number }): void {
  if (!window.signals) return;
  const durationMs = Math.max(1, window.durationMs);
  const reader = new ByteReader(window.signals);
  const mask = reader.varint();
  totals.windows++;
  totals.durationMs += durationMs;
  for (let index = 0; index < SIGNALS.length; index++)
    if (mask & (1 << index)) totals.addValue(index, readValue(reader), durationMs);
}

/** Times and levels are written as what they fall short by, which for most is 0. */
export function encodeSignalTotals({ windows, durationMs, coveredMs, sums, maxima }: SignalTotals): Uint8Array | null {
  if (windows === 0) return null;
  const writer = new ByteWriter().varint(TOTALS_VERSION).varint(windows).varint(durationMs);
  writer.varint(maskOf((index) => coveredMs[index] > 0));
  for (const [index, { kind }] of SIGNALS.entries()) {
    if (coveredMs[index] === 0) continue;
    writer.varint(durationMs - coveredMs[index]);
    writeValue(writer, maxima[index]);
    writeValue(writer, kind === 'level' ? Math.max(0, maxima[index] * coveredMs[index] - sums[index]) : sums[index]);
  }
  return writer.finish();
}

export function addStoredSignals(totals: SignalTotals, { signals }: WithSignals): void {
  if (!signals) return;
  const reader = new ByteReader(signals);
  checkVersion(reader.varint(), TOTALS_VERSION);
  totals.windows += reader.varint();
  const durationMs = reader.varint();
  totals.durationMs += durationMs;
  const mask = reader.varint();
  for (let index = 0; index < SIGNALS.length; index++) {
    if (!(mask & (1 << index))) continue;
    const coveredMs = durationMs - reader.varint();
    const max = readValue(reader);
    const rest = readValue(reader);
    totals.coveredMs[index] += coveredMs;
    totals.sums[index] += SIGNALS[index].kind === 'level' ? max * coveredMs - rest : rest;
    totals.maxima[index] = Math.max(totals.maxima[index], max);
  }
}

/** The blob for a summary or an instance total that is made of others, and of windows that are in none of them. */
export function mergedSignals(
  parts: WithSignals[],
  windows: (WithSignals & { durationMs: number })[] = [],
): Uint8Array | null {
  const totals = new SignalTotals();
  for (const part of parts) addStoredSignals(totals, part);
  for (const window of windows) addWindowSignals(totals, window);
  return encodeSignalTotals(totals);
}
