import { type Batch, BatchStacks, NO_STACK } from '../../../profile/batch.ts';
import { quote, UserError } from '../../../profile/errors.ts';
import { checkLabels, checkServiceName, MAX_LABELS } from '../../../profile/labels.ts';
import { sum } from '../../../profile/model.ts';
import { fixedUnit } from '../../../profile/profile-types.ts';
import { Fields } from '../../../profile/protobuf-fields.ts';
import { TYPE_NAME } from '../../../profile/selector.ts';
import { isSignalValue, SIGNAL_NAMES, SIGNALS_TYPE, type SignalValues } from '../../../profile/signals.ts';
import { STACK_ID_BYTES } from '../../../profile/stack-id.ts';
import { storedId, TAGS, type TagColumn } from '../../../profile/tags.ts';
import { MAX_WINDOW_STACKS } from '../../../proto/ingest-service.ts';
import { signed } from '../../../store/codecs/packing.ts';
import { check, readStacks, readText } from './read-stacks.ts';

const IDENTIFIER = new RegExp(`^${TYPE_NAME.source}$`);
const MAX_UINT32 = 2 ** 32 - 1;
const TOO_MANY = `The window has more than ${MAX_WINDOW_STACKS} stacks.`;

/** The fields of `Window`, by number. */
const NUMBERS = {
  3: 'sequence',
  8: 'runStartMs',
  9: 'startMs',
  10: 'durationMs',
  11: 'period',
  15: 'failed',
  16: 'dropped',
} as const;
const TEXTS = { 4: 'type', 5: 'unit', 6: 'service', 17: 'lossCause' } as const;
const LISTS = { 13: 'counts', 14: 'weights', 19: 'stackSteps', 22: 'signalPairs' } as const;

type Named<Table, Value> = Record<Table[keyof Table] & string, Value>;

interface Message extends Named<typeof NUMBERS, number>, Named<typeof TEXTS, string>, Named<typeof LISTS, number[]> {
  runId: Uint8Array;
  ids: Uint8Array;
  labels: [string, string][];
  numbering: bigint;
  newStacks?: Fields;
  tags: Fields[];
}

/** A checked window from a daemon. The stacks of its first entries are still to be found by their ids. */
export interface ReceivedWindow {
  service: string;
  batch: Batch;
  /** Two words for each. */
  ids: Int32Array;
}

function readLabel(fields: Fields): [string, string] {
  const label: [string, string] = ['', ''];
  while (fields.next()) {
    if (fields.number === 1 || fields.number === 2) label[fields.number - 1] = readText(fields);
    else fields.ignore();
  }
  return label;
}

/** By hand, since generated code would spend most of ingest's time on the lists. */
function readMessage(fields: Fields): Message {
  const message: Message = {
    sequence: 0,
    runStartMs: 0,
    startMs: 0,
    durationMs: 0,
    period: 0,
    failed: 0,
    dropped: 0,
    type: '',
    unit: '',
    service: '',
    lossCause: '',
    counts: [],
    weights: [],
    stackSteps: [],
    signalPairs: [],
    runId: new Uint8Array(),
    ids: new Uint8Array(),
    labels: [],
    numbering: 0n,
    newStacks: undefined,
    tags: [],
  };
  while (fields.next()) {
    const { number } = fields;
    if (number in NUMBERS) message[NUMBERS[number as 3]] = fields.uint64();
    else if (number in TEXTS) message[TEXTS[number as 4]] = readText(fields);
    else if (number in LISTS) fields.appendVarints(message[LISTS[number as 13]], MAX_WINDOW_STACKS, TOO_MANY);
    // Copies, since a view would keep the whole message alive.
    else if (number === 2) message.runId = new Uint8Array(fields.bytes());
    else if (number === 12) message.ids = new Uint8Array(fields.bytes());
    else if (number === 7 && message.labels.length <= MAX_LABELS * 2) message.labels.push(readLabel(fields.message()));
    else if (number === 18) message.numbering = fields.fixed64();
    else if (number === 20) message.newStacks = fields.message();
    else if (number === 21) check(message.tags.push(fields.message()) <= TAGS.length, 'The window has too many tags.');
    else fields.ignore();
  }
  return message;
}

function readTag(fields: Fields, idCount: number, entryCount: number): TagColumn {
  let name = '';
  const values: string[] = [];
  const given: number[] = [];
  while (fields.next()) {
    if (fields.number === 1) name = readText(fields);
    else if (fields.number === 2)
      check(values.push(readText(fields)) <= entryCount, 'A tag has more values than entries.');
    else if (fields.number === 3) fields.appendVarints(given, MAX_WINDOW_STACKS, TOO_MANY);
    else fields.ignore();
  }
  const tag = TAGS.find((known) => known.name === name);
  if (!tag) throw new UserError(`The tag ${quote(name)} is unknown. Upgrade the server.`);
  const places = tag.end ? Array<number>(idCount).fill(0).concat(given) : given;
  const isSound = places.length === entryCount && places.every((place) => place <= values.length);
  check(isSound, `The tag ${name} does not have a place among its values for each entry.`);
  const isId = (value: string): boolean => storedId(tag, value) === value;
  check(!tag.idBytes || values.every(isId), `A ${name} is not ${tag.idBytes} bytes in lower-case hex, or is 0.`);
  return { tag, values, places };
}

function stacksOf({ counts, stackSteps, newStacks, numbering }: Message, batch: BatchStacks): Int32Array {
  const stacks = new Int32Array(counts.length);
  const read = newStacks && readStacks(newStacks, batch, numbering !== 0n);
  let taken = 0;
  for (let i = 0, entry = counts.length - stackSteps.length, number = 0; i < stackSteps.length; i++, entry++) {
    if (stackSteps[i] === 0) stacks[entry] = read?.stacks[taken++] ?? NO_STACK;
    else {
      number += signed(stackSteps[i] - 1);
      check(number > 0 && number < 2 ** 31 && numbering !== 0n, "A stack's number is out of range.");
      stacks[entry] = number;
    }
    check(stacks[entry] !== NO_STACK, 'An entry has no stack, or one with no frame.');
  }
  return stacks;
}

function signalsOf({ type, signalPairs }: Message): SignalValues | undefined {
  if (type !== SIGNALS_TYPE || signalPairs.length === 0) return undefined;
  const signals: SignalValues = {};
  for (let at = 0; at < signalPairs.length; at += 2) {
    check(isSignalValue(signalPairs[at + 1]), 'A signal has no value, or one that is not below 2^52.');
    if (signalPairs[at] < SIGNAL_NAMES.length) signals[SIGNAL_NAMES[signalPairs[at]]] = signalPairs[at + 1];
  }
  return signals;
}

/** Reads and checks a `Window`. A `UserError` means that it can never be accepted. */
export function readWindow(bytes: Buffer, arrivedMs: number): ReceivedWindow {
  const message = readMessage(new Fields(bytes));
  const { service, runId, sequence, type, counts, period, ids, lossCause, durationMs, runStartMs, startMs } = message;
  const unit = fixedUnit(type) ?? message.unit;
  const labels = Object.fromEntries(message.labels);
  checkServiceName(service);
  checkLabels(labels);
  check(runId.length === 16, "The window's run_id is not 16 bytes long.");
  if (!IDENTIFIER.test(type) || !IDENTIFIER.test(unit) || (message.unit || unit) !== unit)
    throw new UserError(`The type ${quote(type)} with the unit ${quote(message.unit)} is not valid.`);
  const idCount = counts.length - message.stackSteps.length;
  check(ids.length === idCount * STACK_ID_BYTES, 'The window does not have one stack id or step for each count.');
  check(message.weights.length <= counts.length, 'The window has more weights than stacks.');
  check(
    period > 0 || message.weights.length === counts.length,
    'The window has neither a period nor a weight for each stack.',
  );
  for (const [field, value] of Object.entries({ period, sequence, run_start_unix_ms: runStartMs }))
    check(value < Number.MAX_SAFE_INTEGER, `The window's ${field} is not below 2^53.`);
  const weights = new Float64Array(counts.length);
  for (let i = 0; i < weights.length; i++)
    weights[i] = i < message.weights.length ? message.weights[i] : counts[i] * period;
  const areCountsSound = sum(counts) < 2 ** 40 && Math.max(durationMs, message.failed, message.dropped) <= MAX_UINT32;
  check(sum(weights) < 2 ** 63 && areCountsSound, "The window's weights or counts are too large to be real.");
  const isLoss = lossCause !== '';
  check(
    !isLoss || (IDENTIFIER.test(lossCause) && counts.length === 0),
    'A record of loss needs a cause of one word, and no entries.',
  );

  const batchStacks = new BatchStacks();
  const tags = message.tags.map((fields) => readTag(fields, idCount, counts.length));
  check(new Set(tags.map(({ tag }) => tag)).size === tags.length, 'The window has a tag twice.');
  const stacks = stacksOf(message, batchStacks);
  const times = { runStartMs, startMs, fallbackStartMs: arrivedMs - (isLoss ? durationMs : 0), durationMs };
  const window = { type, unit, labels, ...times, period, failedSamples: message.failed, stacks, counts, weights, tags };
  const loss = { runId, sequence, cause: lossCause || 'dropped', samples: message.dropped, isAlone: isLoss };
  const batch: Batch = {
    stacks: batchStacks,
    numbering: message.numbering || undefined,
    windows: [{ ...window, signals: signalsOf(message) }],
    receipts: isLoss ? [] : [{ runId, type, from: sequence, to: sequence + 1 }],
    loss: isLoss || loss.samples > 0 ? loss : undefined,
    canExpire: true,
    wantsAllNumbered: idCount > 0,
  };
  return { service, batch, ids: new Int32Array(ids.buffer) };
}
