import { randomBytes } from 'node:crypto';
import { functionFingerprint, StackFingerprint } from '../../agent/host/stream/fingerprints.ts';
import type { LazyProfile, OutgoingWindow, WindowHeader } from '../../agent/host/stream/window.ts';
import { askedStacks, windowByIds } from '../../agent/host/stream/window-messages.ts';
import { type FunctionInfo, type Profile, type Stack, tagValue } from '../../profile/model.ts';
import { stackIds } from '../../profile/stack-id.ts';
import { CLASS_TAG, POOL_TAG, type Tag, type TagColumn } from '../../profile/tags.ts';
import { floorTo, HOUR_MS } from '../../profile/time.ts';
import type { NeedStacks, Stacks, Window } from '../../proto/gen/fleetflame/v1/ingest_pb.ts';
import { decodeRequest } from '../support/requests.ts';

export const PERIOD_NS = 10_000_000;

/** The start of an hour that ended long enough ago to get a summary. */
export const PAST_HOUR_MS = floorTo(Date.now(), HOUR_MS) - 2 * HOUR_MS;

/** Samples by stack, each written root first as `a;b;c`. */
export type Samples = Record<string, number>;

export type TestWindow = OutgoingWindow & { profile: Profile; ids: Uint8Array };

export function newRunId(): string {
  return randomBytes(16).toString('hex');
}

export function fingerprintsOf(functions: FunctionInfo[]): Int32Array {
  return Int32Array.from(functions.flatMap(functionFingerprint));
}

/** The offsets in a stack between which its frames are code, and not tags. */
export function codeBounds(stack: Stack, functions: FunctionInfo[]): { start: number; end: number } {
  const start = functions[stack[0]]?.kind === POOL_TAG.kind ? 2 : 0;
  return { start, end: stack.length - (functions[stack[stack.length - 2]]?.kind === CLASS_TAG.kind ? 2 : 0) };
}

function tagColumn(tag: Tag, { stacks, functions }: Profile): TagColumn {
  const placesByValue = new Map<string, number>();
  const places = stacks.map((stack) => {
    const info = functions[stack[tag.end === 'root' ? 0 : stack.length - 2]];
    if (info?.kind !== tag.kind) return 0;
    const value = tagValue(info);
    return placesByValue.get(value) ?? placesByValue.set(value, placesByValue.size + 1).size;
  });
  return { tag, values: [...placesByValue.keys()], places };
}

/** A profile with all that the daemon's reader would add to it. */
export function sendable(
  profile: Profile,
  functionFingerprints = fingerprintsOf(profile.functions),
): Profile & LazyProfile {
  const { counts, weights, stacks, functions } = profile;
  const stackFingerprints = Int32Array.from(
    stacks.flatMap((stack) => {
      const { start, end } = codeBounds(stack, functions);
      const { low, high } = new StackFingerprint(functionFingerprints).addAll(stack, start, end);
      return [low, high];
    }),
  );
  const tags = [tagColumn(POOL_TAG, profile), tagColumn(CLASS_TAG, profile)];
  return { counts, weights, stacks, functions, tags, stackFingerprints, functionFingerprints, heldBytes: 0 };
}

/** The message that names a window's stacks by id, decoded so that a test can alter it. */
export function windowMessage(
  ticket: number,
  window: OutgoingWindow,
): { message: Omit<Window, '$typeName'>; order: number[] } {
  const { request, order } = windowByIds(ticket, window);
  const { $typeName: _, ...message } = decodeRequest(request).message.value as Window;
  return { message, order };
}

/** The answer to `NeedStacks`, in the same way. */
export function* stacksMessages(
  { ticket, positions }: Pick<NeedStacks, 'ticket' | 'positions'>,
  { profile }: OutgoingWindow,
  order: number[],
): Generator<Stacks> {
  for (const { request } of askedStacks(ticket, positions, { profile, order })) {
    yield decodeRequest(request).message.value as Stacks;
  }
}

/** A CPU window of a JVM run of its own, unless `header` says otherwise. */
export function windowOf(service: string, samples: Samples, header: Partial<WindowHeader> = {}): TestWindow {
  const paths = Object.keys(samples).map((stack) => stack.split(';'));
  const indexes = new Map([...new Set(paths.flat())].map((name, index) => [name, index]));
  const functions = [...indexes.keys()].map(
    (name): FunctionInfo => ({ name, file: 'App.java', kind: name.startsWith('[thread: ') ? 'thread' : 'java' }),
  );
  const stacks = paths.map((path) => path.flatMap((name) => [indexes.get(name) ?? 0, 7]));
  const counts = Object.values(samples);
  const profile = sendable({ functions, stacks, counts, weights: counts.map((count) => count * PERIOD_NS) });
  const runId = header.runId ?? newRunId();
  return {
    ...{ service, runId, sequence: 0, type: 'cpu', runStartMs: 0, startMs: PAST_HOUR_MS, durationMs: 10_000 },
    ...{ period: PERIOD_NS, failedSamples: 0, droppedSamples: 0, profile, ids: stackIds(profile) },
    ...header,
    labels: { instance: runId, ...header.labels },
  };
}

/** One sample in each of `count` stacks, whose leaves start with `prefix`. */
export function distinctStacks(prefix: string, count: number): Samples {
  return Object.fromEntries(Array.from({ length: count }, (_, index) => [`main;${prefix}${index}`, 1]));
}

/** Each function's self and total weight. */
export type Table = Record<string, [self: number, total: number]>;

/** The function table that these windows must give. */
export function tableOf(windows: TestWindow[]): Table {
  const table: Table = {};
  for (const { profile } of windows) {
    for (const [index, stack] of profile.stacks.entries()) {
      const names = Array.from(stack).flatMap((value, i) => (i % 2 === 0 ? profile.functions[value].name : []));
      for (const name of new Set(names)) {
        table[name] ??= [0, 0];
        table[name][1] += profile.weights[index];
        if (name === names.at(-1)) table[name][0] += profile.weights[index];
      }
    }
  }
  return table;
}
