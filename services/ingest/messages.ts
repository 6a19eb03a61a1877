import { quote, UserError } from '../../profile/errors.ts';
import { checkLabels, checkServiceName } from '../../profile/labels.ts';
import {
  BUILT_IN_UNITS,
  FRAME_KINDS,
  type FunctionInfo,
  isTag,
  MAX_NAME_LENGTH,
  MAX_STACK_DEPTH,
  sum,
} from '../../profile/model.ts';
import { TYPE_NAME } from '../../profile/selector.ts';
import { STACK_ID_BYTES, stackIds } from '../../profile/stack-id.ts';
import type { Stacks, Window } from '../../proto/gen/fleetflame/v1/ingest_pb.ts';
import { MAX_WINDOW_STACKS } from '../../proto/ingest-service.ts';
import { idsOf, type NewWindow } from '../../store/write/new-window.ts';

const IDENTIFIER = new RegExp(`^${TYPE_NAME.source}$`);

function check(isSound: boolean, fault: string): void {
  if (!isSound) throw new UserError(fault);
}

function safeNumber(value: bigint, field: string): number {
  check(value < Number.MAX_SAFE_INTEGER, `The window's ${field} is not below 2^53.`);
  return Number(value);
}

/** Checks a window from the wire. A `UserError` means that it can never be accepted. */
export function checkedWindow(message: Window, arrivedMs: number): NewWindow {
  const { runId, type, labels, counts, durationMs, failedSamples, droppedSamples } = message;
  const unit = BUILT_IN_UNITS.get(type) ?? message.unit;
  checkServiceName(message.service);
  checkLabels(labels);
  check(runId.length === 16, "The window's run_id is not 16 bytes long.");
  if (!IDENTIFIER.test(type) || !IDENTIFIER.test(unit) || (message.unit || unit) !== unit) {
    throw new UserError(`The type ${quote(type)} with the unit ${quote(message.unit)} is not valid.`);
  }
  check(counts.length <= MAX_WINDOW_STACKS, `The window has more than ${MAX_WINDOW_STACKS} stacks.`);
  check(
    message.stackIds.length === counts.length * STACK_ID_BYTES,
    'The window does not have one stack id for each count.',
  );
  check(message.weights.length <= counts.length, 'The window has more weights than stacks.');

  const period = safeNumber(message.period, 'period');
  check(
    period > 0 || message.weights.length === counts.length,
    'The window has neither a period nor a weight for each stack.',
  );
  const weights = counts.map((count, i) => (i < message.weights.length ? Number(message.weights[i]) : count * period));
  check(sum(weights) < 2 ** 63 && sum(counts) < 2 ** 40, "The window's weights or counts are too large to be real.");
  return {
    ...{ type, unit, labels, counts, weights, period, durationMs, failedSamples, droppedSamples },
    runId: new Uint8Array(runId),
    sequence: safeNumber(message.sequence, 'sequence'),
    runStartMs: safeNumber(message.runStartUnixMs, 'run_start_unix_ms'),
    startMs: Number(message.startUnixMs),
    fallbackStartMs: arrivedMs,
    stackIds: idsOf(message.stackIds),
    supplied: new Map(),
  };
}

function checkedFunction({ name, file, kind }: Stacks['functions'][number]): FunctionInfo {
  for (const text of [name, file]) {
    if (text.length > MAX_NAME_LENGTH || text.includes('\0')) {
      throw new UserError(`The name ${quote(text)} is longer than ${MAX_NAME_LENGTH} characters or holds a NUL.`);
    }
  }
  if (!FRAME_KINDS[kind]) throw new UserError(`The frame kind ${kind} is unknown. Upgrade the server.`);
  return { name, file, kind: FRAME_KINDS[kind] };
}

function checkFrames(frames: number[], functions: FunctionInfo[]): void {
  check(frames.length % 2 === 0 && frames.length <= MAX_STACK_DEPTH * 2, 'A stack is too deep, or lacks a line.');
  let hasFunction = false;
  for (let i = 0; i < frames.length; i += 2) {
    check(frames[i] < functions.length && frames[i + 1] < 2 ** 31, "A frame's function or line is out of range.");
    hasFunction ||= !isTag(functions[frames[i]].kind);
  }
  check(hasFunction, 'A stack has no frame but tags.');
}

/** Gives a window the stacks of a message, once each is found to hash to its id. Returns the memory that they take. */
export function supplyStacks(window: NewWindow, message: Stacks): number {
  const functions = message.functions.map(checkedFunction);
  const stacks = message.stacks.map(({ frames }) => frames);
  for (const frames of stacks) checkFrames(frames, functions);
  const ids = idsOf(stackIds({ functions, stacks }));
  for (const [index, { position, frames }] of message.stacks.entries()) {
    if (ids[index] !== window.stackIds[position]) {
      throw new UserError(`The stack at position ${position} does not hash to its id.`);
    }
    window.supplied.set(position, { functions, frames });
  }
  return (
    sum(functions.map(({ name, file }) => name.length + file.length + 100)) +
    sum(stacks.map(({ length }) => length * 12 + 150))
  );
}
