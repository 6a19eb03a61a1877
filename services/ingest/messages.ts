import { quote, UserError } from '../../profile/errors.ts';
import { checkLabels, checkServiceName } from '../../profile/labels.ts';
import { BUILT_IN_UNITS, sum } from '../../profile/model.ts';
import { TYPE_NAME } from '../../profile/selector.ts';
import { STACK_ID_BYTES, stackIdsByDigests } from '../../profile/stack-id.ts';
import type { Window } from '../../proto/gen/fleetflame/v1/ingest_pb.ts';
import { MAX_WINDOW_STACKS } from '../../proto/ingest-service.ts';
import type { NumberedFunctions } from '../../store/write/known-functions.ts';
import { idsOf, type NewWindow } from '../../store/write/new-window.ts';
import { MEMORY_BYTES_A_STACK, type ReceivedStacks } from './read-stacks.ts';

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
    type,
    unit,
    labels,
    counts,
    weights,
    period,
    durationMs,
    failedSamples,
    droppedSamples,
    runId: new Uint8Array(runId),
    sequence: safeNumber(message.sequence, 'sequence'),
    runStartMs: safeNumber(message.runStartUnixMs, 'run_start_unix_ms'),
    startMs: Number(message.startUnixMs),
    fallbackStartMs: arrivedMs,
    canExpire: true,
    stackIds: idsOf(message.stackIds),
    supplied: new Map(),
  };
}

/**
 * Gives a window the stacks of a message, once each is found to hash to its id. Returns the positions in the message,
 * those of them that must come again with names, and the memory of the rest. `find` is absent if names were asked for.
 */
export function supplyStacks(
  window: NewWindow,
  message: ReceivedStacks,
  find?: (digests: Int32Array) => NumberedFunctions,
): { positions: number[]; unnamed: number[]; keptBytes: number } {
  const { named, digests, positions, stacks } = message.checked();
  const ids = idsOf(stackIdsByDigests(digests, stacks));
  const functions = named ?? find?.(digests);
  if (!functions) throw new UserError('The stacks lack the names of their functions.');
  const unnamed: number[] = [];
  const known: number[] = [];
  for (const [index, position] of positions.entries()) {
    const frames = stacks[index];
    let [hasFunction, isKnown] = [false, true];
    for (let i = 0; i < frames.length; i += 2) {
      hasFunction ||= !functions.isTag(frames[i]);
      isKnown &&= !('numbers' in functions) || functions.numbers[frames[i]] >= 0;
    }
    check(hasFunction || !isKnown, 'A stack has no frame but tags.');
    if (ids[index] !== window.stackIds[position]) {
      throw new UserError(`The stack at position ${position} does not hash to its id.`);
    }
    if (isKnown) known.push(index);
    else unnamed.push(position);
  }
  const isWhole = unnamed.length === 0;
  let keptBytes = known.length > 0 ? digests.byteLength : 0;
  for (const index of known) {
    // A view would keep the frames of the unnamed stacks too.
    const frames = isWhole ? stacks[index] : stacks[index].slice();
    window.supplied.set(positions[index], { functions, frames });
    keptBytes += MEMORY_BYTES_A_STACK + frames.byteLength;
  }
  return { positions, unnamed, keptBytes: isWhole ? message.memoryBytes : keptBytes };
}
