import { deflateRawSync } from 'node:zlib';
import { UserError } from '../../../profile/errors.ts';
import type { FunctionInfo, Stack } from '../../../profile/model.ts';
import { SIGNAL_NAMES, type SignalValues } from '../../../profile/signals.ts';
import { DIGEST_WORDS, STACK_ID_BYTES, stackIdsByDigests, writeFunctionDigest } from '../../../profile/stack-id.ts';
import type { TagColumn } from '../../../profile/tags.ts';
import { StreamRequestSchema } from '../../../proto/gen/fleetflame/v1/ingest_pb.ts';
import { MAX_MESSAGE_BYTES } from '../../../proto/ingest-service.ts';
import { type CachedNumbers, StackFingerprint } from './fingerprints.ts';
import type { Numbering, SentFingerprints } from './numberings.ts';
import { FieldWriter, StacksWriter, type Suffix, zigzag } from './stacks-writer.ts';
import type { LazyProfile, OutgoingWindow } from './window.ts';

const { deflatedStacks: STACKS, deflatedWindow: WINDOW } = StreamRequestSchema.field;
const TARGET_MESSAGE_BYTES = 1 << 20;
/** Leaves room for what DEFLATE adds to bytes that it cannot compress. */
const MAX_PLAIN_BYTES = MAX_MESSAGE_BYTES - (64 << 10);
/** Of the whole stacks that a window's new ones are cut from. */
const MAX_HELD_FRAMES = 1 << 20;
const MAX_UINT32 = 2 ** 32 - 1;
/** A key to sort by holds, from its top: two flags, a stack's number, and an entry's index. */
const ENTRY_SPAN = 2 ** 20;
const NUMBER_SPAN = 2 ** 31;

/** Level 5 saves 6% of the bytes of real stacks, and takes half as much CPU again. A small window gains less. */
const SMALL_MESSAGE_BYTES = 8192;

// Kept between messages, since growing them anew costs more than filling them.
const message = new FieldWriter();
const item = new FieldWriter();

function requestOf(field: { number: number }, plain: Uint8Array): Buffer {
  const deflated = deflateRawSync(plain, {
    level: plain.length < SMALL_MESSAGE_BYTES ? 1 : 5,
    memLevel: 7,
    chunkSize: 8192,
  });
  return Buffer.concat([item.reset().opening(field.number, deflated.length).finish(), deflated]);
}

/** The protocol lists weights only up to the last entry that does not weigh its count times the period. */
function hasUsualWeight({ profile, period }: OutgoingWindow, entry: number): boolean {
  return profile.weights[entry] === profile.counts[entry] * period;
}

function signalPairs(signals: SignalValues): number[] {
  return SIGNAL_NAMES.flatMap((name, place) => (signals[name] === undefined ? [] : [place, signals[name]]));
}

/** Starts a `Window` with all but its stacks and tags. `order` has the profile's entries, those of odd weight first. */
function startWindow(ticket: number, window: OutgoingWindow, order: number[]): void {
  const { counts, weights } = window.profile;
  message.reset().number(1, ticket).nested(2, Buffer.from(window.runId, 'hex')).number(3, window.sequence);
  message.string(4, window.type).string(5, window.unit).string(6, window.service);
  for (const [name, value] of Object.entries(window.labels)) {
    message.nested(7, item.reset().string(1, name).string(2, value).finish());
  }
  message.number(8, window.runStartMs).number(9, window.startMs).number(10, window.durationMs);
  message.number(11, window.period).number(15, Math.min(window.failedSamples, MAX_UINT32));
  message.number(16, Math.min(window.droppedSamples, MAX_UINT32)).string(17, window.lossCause);
  if (window.signals) message.list(22, signalPairs(window.signals));
  message.column(13, counts, order);
  let oddCount = 0;
  while (oddCount < order.length && !hasUsualWeight(window, order[oddCount])) oddCount++;
  message.column(14, weights, order.slice(0, oddCount));
}

function addTags(columns: TagColumn[], order: number[]): void {
  for (const { tag, values, places } of columns) {
    if (values.length === 0) continue;
    item.reset().string(1, tag.name);
    for (const value of values) item.nested(2, Buffer.from(value));
    message.nested(21, item.column(3, places, order).finish());
  }
}

function idsOf({ stacks, functions, functionFingerprints }: LazyProfile, order: number[]): Uint8Array {
  const isDigested = new Uint8Array(functionFingerprints.length / 2);
  const digests = new Int32Array(isDigested.length * DIGEST_WORDS);
  const ids = new Uint8Array(order.length * STACK_ID_BYTES);
  for (const [position, entry] of order.entries()) {
    const stack = stacks.at(entry) as Stack;
    for (let at = 0; at < stack.length; at += 2) {
      const index = stack[at];
      if (!isDigested[index]) writeFunctionDigest(functions.at(index) as FunctionInfo, digests, index * DIGEST_WORDS);
      isDigested[index] = 1;
    }
    ids.set(stackIdsByDigests(digests, [stack]), position * STACK_ID_BYTES);
  }
  return ids;
}

/** The request for a window that names its stacks by id, and for each position the index of its entry in the profile. */
export function windowByIds(ticket: number, window: OutgoingWindow): { request: Buffer; order: number[] } {
  const order = [...window.profile.counts.keys()];
  order.sort((a, b) => Number(hasUsualWeight(window, a)) - Number(hasUsualWeight(window, b)));
  startWindow(ticket, window, order);
  // The others are among the frames that an id stands for.
  const labelTags = window.profile.tags.filter(({ tag }) => !tag.end);
  addTags(labelTags, order);
  message.nested(12, idsOf(window.profile, order));
  if (message.length > MAX_PLAIN_BYTES) throw new UserError('Its tags take more than the 4 MiB of a message.');
  return { request: requestOf(WINDOW, message.finish()), order };
}

function hasTagAt({ tags }: LazyProfile, entry: number, end: 'root' | 'leaf'): boolean {
  for (const { tag, places } of tags) if (tag.end === end && places[entry] > 0) return true;
  return false;
}

/** The stacks that the server asked for, in messages that each end with the stack that takes them past 1 MiB at most. */
export function* askedStacks(
  ticket: number,
  positions: number[],
  { profile, order }: { profile: LazyProfile; order: number[] },
): Generator<{ request: Buffer; sent: SentFingerprints }> {
  const asked = [...new Set(positions)];
  for (let next = 0; next < asked.length; ) {
    const writer = new StacksWriter(profile);
    while (next < asked.length && writer.maxBytes < TARGET_MESSAGE_BYTES) {
      const position = asked[next++];
      const stack = position < order.length && profile.stacks.at(order[position]);
      if (!stack) throw new Error(`the server asked for stack ${position} of a window that has ${order.length}`);
      const root = hasTagAt(profile, order[position], 'root') ? 2 : 0;
      const path = new StackFingerprint(profile.functionFingerprints);
      writer.add({ stack, root, start: 0, end: stack.length, prefix: 0, path }, position);
    }
    // Only one stack with thousands of very long names can fail this.
    if (writer.maxBytes > MAX_PLAIN_BYTES) throw new UserError('A stack takes more than the 4 MiB of a message.');
    const { bytes, sent } = writer.finish(ticket);
    yield { request: requestOf(STACKS, bytes), sent };
  }
}

/** None of the frames of an entry's stack yet. */
function emptySuffix(profile: LazyProfile, entry: number): Suffix {
  const { stackFingerprints: words, functionFingerprints } = profile;
  const stack = profile.stacks.at(entry) as Stack;
  const root = hasTagAt(profile, entry, 'root') ? 2 : 0;
  const end = hasTagAt(profile, entry, 'leaf') ? stack.length - 2 : stack.length;
  const path = new StackFingerprint(functionFingerprints, words[2 * entry], words[2 * entry + 1]);
  return { stack, root, start: end, end, prefix: 0, path };
}

/** Grows each suffix to the longest numbered prefix. All take a step together, so that their waits for memory overlap. */
function findPrefixes(suffixes: Suffix[], { functionFingerprints }: LazyProfile, numbers: CachedNumbers): void {
  const isOpen = ({ start, root, prefix }: Suffix): boolean => start > root && prefix === 0;
  for (let open = suffixes.filter(isOpen); open.length > 0; open = open.filter(isOpen)) {
    for (const suffix of open) {
      suffix.start -= 2;
      const { stack, start, root, path } = suffix;
      path.add(stack[start], stack[start + 1], (start - root) >> 1, -1);
    }
    for (const { stack, start, path } of open) {
      numbers.prefetch(path.low);
      // The writer will ask for it.
      numbers.prefetch(functionFingerprints[2 * stack[start]]);
    }
    for (const suffix of open) if (isOpen(suffix)) suffix.prefix = numbers.get(suffix.path.low, suffix.path.high);
  }
}

/** The request for a window that names its stacks by number, or nothing if its new stacks would not fit in one. */
export function windowByNumbers(
  ticket: number,
  window: OutgoingWindow,
  { id, numbers }: Numbering,
): { request: Buffer; sent: SentFingerprints } | undefined {
  const { profile } = window;
  const { stackFingerprints } = profile;
  // Sorted by their numbers, and new stacks by their prefixes', entries are small steps apart.
  const keys = new Float64Array(profile.counts.length);
  const suffixes = new Array<Suffix | undefined>(keys.length);
  const newStacks: Suffix[] = [];
  let heldFrames = 0;
  for (let entry = 0; entry < keys.length; entry++) numbers.prefetch(stackFingerprints[2 * entry]);
  for (let entry = 0; entry < keys.length; entry++) {
    keys[entry] = numbers.get(stackFingerprints[2 * entry], stackFingerprints[2 * entry + 1]);
    if (keys[entry] > 0) continue;
    const suffix = emptySuffix(profile, entry);
    heldFrames += suffix.stack.length >> 1;
    if (heldFrames > MAX_HELD_FRAMES) return undefined;
    suffixes[entry] = suffix;
    newStacks.push(suffix);
  }
  findPrefixes(newStacks, profile, numbers);
  for (let entry = 0; entry < keys.length; entry++) {
    const suffix = suffixes[entry];
    const group = (hasUsualWeight(window, entry) ? 2 : 0) + (suffix ? 1 : 0);
    keys[entry] = (group * NUMBER_SPAN + (suffix ? suffix.prefix : keys[entry])) * ENTRY_SPAN + entry;
  }
  keys.sort();

  const writer = new StacksWriter(profile, numbers);
  const order: number[] = [];
  const steps: number[] = [];
  let lastNumber = 0;
  for (let i = 0; i < keys.length; i++) {
    const entry = keys[i] & (ENTRY_SPAN - 1);
    const suffix = suffixes[entry];
    order.push(entry);
    if (suffix) {
      steps.push(0);
      writer.add(suffix);
      if (writer.maxBytes > MAX_PLAIN_BYTES) return undefined;
    } else {
      const number = (keys[i] / ENTRY_SPAN) & (NUMBER_SPAN - 1);
      steps.push(zigzag(number - lastNumber) + 1);
      lastNumber = number;
    }
  }
  const { bytes, sent } = writer.finish();
  startWindow(ticket, window, order);
  addTags(profile.tags, order);
  message.fixed64(18, id).list(19, steps).nested(20, bytes);
  return message.length > MAX_PLAIN_BYTES ? undefined : { request: requestOf(WINDOW, message.finish()), sent };
}
