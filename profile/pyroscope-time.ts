import { parseTimeMs } from './time.ts';

/** Reads a time as Pyroscope's clients write it: in any of our forms, or in Unix microseconds or nanoseconds. */
export function parsePyroscopeTimeMs(parameter: string, text: string, nowMs: number): number {
  return parseTimeMs(parameter, /^(\d{16}|\d{19})$/.test(text) ? text.slice(0, 13) : text, nowMs);
}
