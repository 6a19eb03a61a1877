import type { MessageInitShape } from '@bufbuild/protobuf';
import { UserError } from '../../../profile/errors.ts';
import { FRAME_KINDS, type FunctionInfo } from '../../../profile/model.ts';
import { DIGEST_BYTES, DIGEST_WORDS, STACK_ID_BYTES } from '../../../profile/stack-id.ts';
import type { NeedStacks, WindowSchema } from '../../../proto/gen/fleetflame/v1/ingest_pb.ts';
import { MAX_MESSAGE_BYTES } from '../../../proto/ingest-service.ts';
import type { LazyProfile, OutgoingWindow } from './window.ts';

type WindowMessage = MessageInitShape<typeof WindowSchema>;

interface StacksMessage {
  ticket: number;
  functions: { name: string; file: string; kind: number }[];
  stacks: { position: number; frames: number[] }[];
  functionDigests?: Uint8Array;
}

const TARGET_MESSAGE_BYTES = 1 << 20;
const MAX_UTF8_BYTES = 3;
const MAX_VARINT_BYTES = 5;
const MAX_UINT32 = 2 ** 32 - 1;

/**
 * The message for a window, and for each of its positions the index of that stack in the profile. Stacks that do not
 * weigh their count times the period go first, since the protocol lists weights only up to the last such stack.
 */
export function windowMessage(ticket: number, window: OutgoingWindow): { message: WindowMessage; order: number[] } {
  const { counts, weights } = window.profile;
  const odd: number[] = [];
  const usual: number[] = [];
  for (let i = 0; i < counts.length; i++) (weights[i] === counts[i] * window.period ? usual : odd).push(i);
  const order = odd.concat(usual);
  const stackIds = new Uint8Array(window.ids);
  for (let position = 0; position < order.length; position++) {
    if (order[position] === position) continue;
    const [to, from] = [position * STACK_ID_BYTES, order[position] * STACK_ID_BYTES];
    for (let byte = 0; byte < STACK_ID_BYTES; byte++) stackIds[to + byte] = window.ids[from + byte];
  }
  const message = {
    ticket,
    runId: Buffer.from(window.runId, 'hex'),
    sequence: BigInt(window.sequence),
    type: window.type,
    unit: window.unit,
    service: window.service,
    labels: window.labels,
    runStartUnixMs: BigInt(window.runStartMs),
    startUnixMs: BigInt(window.startMs),
    durationMs: window.durationMs,
    period: BigInt(window.period),
    stackIds,
    counts: order.map((index) => counts[index]),
    weights: odd.map((index) => BigInt(weights[index])),
    failedSamples: Math.min(window.failedSamples, MAX_UINT32),
    droppedSamples: Math.min(window.droppedSamples, MAX_UINT32),
    lossCause: window.lossCause,
  };
  return { message, order };
}

/** Only one stack with thousands of very long names can fail this. */
function fitsInMessage({ functions, stacks }: StacksMessage): boolean {
  let bytes = 0;
  for (const { name, file } of functions) bytes += Buffer.byteLength(name) + Buffer.byteLength(file) + 12;
  for (const { frames } of stacks) bytes += frames.length * MAX_VARINT_BYTES + 10;
  return bytes <= MAX_MESSAGE_BYTES;
}

/** The stacks that were asked for, in messages that each end with the stack that takes them past 1 MiB at most. */
export function* stacksMessages(
  { ticket, positions, digestsSuffice }: Pick<NeedStacks, 'ticket' | 'positions' | 'digestsSuffice'>,
  { profile }: OutgoingWindow,
  order: number[],
): Generator<StacksMessage> {
  let message: StacksMessage = { ticket, functions: [], stacks: [] };
  let bytes = 0;
  const sentIndexes = new Map<number, number>();
  const finished = (): StacksMessage =>
    digestsSuffice ? Object.assign(message, { functionDigests: digestsOf(profile, sentIndexes) }) : message;
  for (const position of new Set(positions)) {
    const stack = position < order.length && profile.stacks.at(order[position]);
    if (!stack) throw new Error(`the server asked for stack ${position} of a window that has ${order.length}`);
    const frames = Array.from(stack);
    for (let i = 0; i < frames.length; i += 2) {
      let index = sentIndexes.get(frames[i]);
      if (index === undefined) {
        index = sentIndexes.size;
        sentIndexes.set(frames[i], index);
        bytes += digestsSuffice ? DIGEST_BYTES : addFunction(message, profile.functions.at(frames[i]) as FunctionInfo);
      }
      frames[i] = index;
    }
    message.stacks.push({ position, frames });
    bytes += frames.length * 2 + 10;
    if (bytes >= TARGET_MESSAGE_BYTES) {
      if (!fitsInMessage(message)) throw new UserError('A stack takes more than the 4 MiB of a message.');
      yield finished();
      message = { ticket, functions: [], stacks: [] };
      bytes = 0;
      sentIndexes.clear();
    }
  }
  if (message.stacks.length > 0) yield finished();
}

/** Returns the most bytes that it adds. */
function addFunction(message: StacksMessage, { name, file, kind }: FunctionInfo): number {
  message.functions.push({ name, file, kind: FRAME_KINDS.indexOf(kind) });
  return (name.length + file.length) * MAX_UTF8_BYTES + 12;
}

function digestsOf(profile: LazyProfile, sentIndexes: Map<number, number>): Uint8Array {
  const digests = new Int32Array(sentIndexes.size * DIGEST_WORDS);
  sentIndexes.forEach((index, functionIndex) => void profile.copyDigest(functionIndex, digests, index * DIGEST_WORDS));
  return new Uint8Array(digests.buffer);
}
