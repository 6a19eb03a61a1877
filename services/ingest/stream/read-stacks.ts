import { isUtf8 } from 'node:buffer';
import { type BatchStacks, NO_STACK, type Reference } from '../../../profile/batch.ts';
import { quote, UserError } from '../../../profile/errors.ts';
import { FRAME_KINDS, type FunctionInfo, MAX_NAME_LENGTH, MAX_STACK_DEPTH } from '../../../profile/model.ts';
import { Fields } from '../../../profile/protobuf-fields.ts';
import { MAX_WINDOW_STACKS } from '../../../proto/ingest-service.ts';
import { signed } from '../../../store/codecs/packing.ts';

const MAX_INT32 = 2 ** 31 - 1;
const TOO_DEEP = 'A stack is too deep, or lacks a line.';
/** In one message. Each takes a few hundred bytes of memory, and can come in two. */
const MAX_FUNCTIONS = 200_000;

/** A `Stacks` message whose frames have been added to a batch. */
export interface ReadStacks {
  /** Where its functions start among the batch's. */
  firstFunction: number;
  positions: number[];
  stacks: Reference[];
}

export function check(isSound: boolean, fault: string): void {
  if (!isSound) throw new UserError(fault);
}

export function readText(fields: Fields): string {
  const { buffer, position, end } = fields.message();
  const text = (buffer as Buffer).toString('utf8', position, end);
  if (text.length > MAX_NAME_LENGTH || text.includes('\0'))
    throw new UserError(`The name ${quote(text)} is longer than ${MAX_NAME_LENGTH} characters or holds a NUL.`);
  if (text.includes('\ufffd') && !isUtf8(buffer.subarray(position, end)))
    throw new UserError(`The name ${quote(text)} is not UTF-8.`);
  return text;
}

function readFunction(fields: Fields): FunctionInfo {
  const info: FunctionInfo = { name: '', file: '', kind: 'unknown' };
  while (fields.next()) {
    if (fields.number === 1) info.name = readText(fields);
    else if (fields.number === 2) info.file = readText(fields);
    else if (fields.number === 3) {
      const kind = fields.int64();
      check(kind in FRAME_KINDS, `The frame kind ${kind} is unknown. Upgrade the server.`);
      info.kind = FRAME_KINDS[kind];
    } else fields.ignore();
  }
  return info;
}

/** Adds the functions first, since frames refer to them wherever in the message they stand. */
function readFunctions(fields: Fields, { functions }: BatchStacks): void {
  const first = functions.length;
  while (fields.next()) {
    if (fields.number === 2) functions.push(readFunction(fields.message()));
    else fields.ignore();
    check(functions.length - first <= MAX_FUNCTIONS, `A message has more than ${MAX_FUNCTIONS} functions.`);
  }
}

/** Kept between stacks. */
const frames: number[] = [];

/**
 * Reads the protocol's `Stacks` by hand: generated code would spend most of ingest's time on its numbers. Only those
 * that are part of a window may use the store's numbers. A `UserError` means that they can never be accepted.
 */
export function readStacks(message: Fields, batch: BatchStacks, mayUseNumbers: boolean): ReadStacks {
  const firstFunction = batch.functions.length;
  readFunctions(new Fields(message.buffer, message.position, message.end), batch);
  const functionCount = batch.functions.length - firstFunction;
  const read: ReadStacks = { firstFunction, positions: [], stacks: [] };
  const depths: number[] = [];
  let prefix = NO_STACK;
  while (message.next()) {
    if (message.number !== 3) {
      message.ignore();
      continue;
    }
    let position = 0;
    let distance = 0;
    frames.length = 0;
    for (const fields = message.message(); fields.next(); ) {
      if (fields.number === 1) position = fields.int64();
      else if (fields.number === 2) fields.appendVarints(frames, MAX_STACK_DEPTH * 2, TOO_DEEP);
      else if (fields.number === 3) distance = fields.int64();
      else if (fields.number === 4) prefix += signed(fields.uint64());
      else fields.ignore();
    }
    const isPrefixSound = prefix >= 0 && prefix <= (mayUseNumbers ? MAX_INT32 : 0);
    check(isPrefixSound && distance >= 0 && distance <= depths.length, "A stack's prefix is out of range.");
    let stack = distance > 0 ? ~(batch.size - distance) : prefix;
    let depth = distance > 0 ? depths[depths.length - distance] : 0;
    check(frames.length % 2 === 0 && depth + frames.length / 2 <= MAX_STACK_DEPTH, TOO_DEEP);
    for (let i = 0; i < frames.length; i += 2) {
      const number = frames[i] - functionCount;
      const isSound =
        (number < 0 || (mayUseNumbers && number > 0 && number <= MAX_INT32)) && frames[i + 1] <= MAX_INT32;
      check(isSound, "A frame's function or line is out of range.");
      stack = batch.add(stack, number < 0 ? ~(firstFunction + frames[i]) : number, frames[i + 1]);
      depths.push(++depth);
    }
    read.positions.push(position);
    check(read.stacks.push(stack) <= MAX_WINDOW_STACKS, 'A message has more stacks than any window.');
  }
  return read;
}
