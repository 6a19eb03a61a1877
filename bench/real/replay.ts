import { groupBy } from '../../profile/lists.ts';
import { isTag } from '../../profile/model.ts';
import { HOUR_MS, type TimeRange, WINDOW_MS } from '../../profile/time.ts';
import type { FunctionsAnswer } from '../../services/query/api/functions-schema.ts';
import type { Server } from '../../test/support/server.ts';
import type { Program } from '../agent/programs.ts';
import type { FleetDriver, Jvm } from '../fleet/driver.ts';
import { REAL_PROGRAMS } from './programs.ts';
import { type RecordedWindow, type Recording, recordingOf } from './recordings.ts';

const QUICK_MS = 4 * WINDOW_MS;

/** A program's recording, or for a quick run only its start. */
export async function recordingFor(program: Program | string, quick: boolean): Promise<Recording> {
  const [chosen] = REAL_PROGRAMS.filter((one) => one === program || one.name === program);
  const recording = await recordingOf(chosen, false);
  const untilMs = quick ? recording.windows[0].startMs + QUICK_MS : Number.POSITIVE_INFINITY;
  return { ...recording, windows: recording.windows.filter(({ startMs }) => startMs < untilMs) };
}

/** The windows that a JVM writes together, in order of time. */
export function roundsOf(windows: RecordedWindow[]): RecordedWindow[][] {
  return [...groupBy(windows, ({ jvm, startMs }) => `${jvm} ${startMs}`).values()];
}

function functionTable(
  { functions, stacks }: Recording,
  windows: RecordedWindow[],
): Map<string, { self: number; total: number }> {
  const table = new Map<string, { self: number; total: number }>();
  for (const window of windows) {
    for (const [position, stack] of window.stacks.entries()) {
      const frames = Array.from(stacks[stack]).flatMap((value, i) => (i % 2 === 0 ? functions[value] : []));
      const names = frames.filter(({ kind }) => !isTag(kind)).map(({ name }) => name);
      for (const name of new Set(names)) {
        const row = table.get(name) ?? { self: 0, total: 0 };
        table.set(name, row);
        row.total += window.weights[position];
        if (name === names.at(-1)) row.self += window.weights[position];
      }
    }
  }
  return table;
}

/** Throws unless the service's function tables for the hour from `fromMs` are exactly those of the recording. */
export async function checkFunctions(
  query: Server,
  service: string,
  recording: Recording,
  fromMs: number,
): Promise<void> {
  for (const [type, ofType] of groupBy(recording.windows, (window) => window.type)) {
    const sent = functionTable(recording, ofType);
    const { functions } = await query.get<FunctionsAnswer>('functions', {
      query: `${type}{service_name="${service}"}`,
      from: fromMs,
      to: fromMs + HOUR_MS,
      limit: 1_000_000,
    });
    const stored = new Map(functions.map((row) => [row.name, row]));
    for (const name of new Set([...sent.keys(), ...stored.keys()])) {
      const [wasSent, isStored] = [sent, stored].map(
        (table) => `${table.get(name)?.self ?? 0} of ${table.get(name)?.total ?? 0}`,
      );
      if (wasSent !== isStored)
        throw new Error(`In ${service}'s ${type}, ${name} has ${isStored}, but ${wasSent} was sent.`);
    }
  }
}

/** Sends what these JVMs would in a range, ten seconds at a time, as fast as it is stored. */
export async function sendRange(driver: FleetDriver, jvms: Jvm[], { fromMs, toMs }: TimeRange): Promise<void> {
  for (let startMs = fromMs; startMs < toMs; startMs += WINDOW_MS) {
    for (const [index, jvm] of jvms.entries())
      driver.send(index, jvm, startMs + WINDOW_MS + Math.floor((index * WINDOW_MS) / jvms.length));
    await driver.settled();
  }
}
