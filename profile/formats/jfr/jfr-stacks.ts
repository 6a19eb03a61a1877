import type { ProfileBuilder } from '../../builder.ts';
import { type FrameKind, MAX_STACK_DEPTH, TRUNCATED, threadTag } from '../../model.ts';
import { threadPool } from '../../normalise.ts';
import { PairTable } from '../../pair-table.ts';
import { importedClass, importedFunction, nativeFunction } from '../frame-names.ts';
import type { Chunk, Place } from './chunk.ts';
import { sizeOf } from './headers.ts';
import type { Key } from './input.ts';
import { KeyCache } from './key-cache.ts';
import type { Row } from './values.ts';

const NO_TAG = -1;
/** What async-profiler and its forks give as the signature of a function that is not Java. */
const NATIVE_DESCRIPTOR = '()L;';
/** A stack is gathered here from its leaf, backwards. It has room for a frame too many, a cut's marker and two tags. */
const STACK = new Int32Array(2 * (MAX_STACK_DEPTH + 4));

/** Gives the functions of a whole recording their indexes in its profile. Every chunk names them anew. */
export class FunctionIndexes {
  private readonly known = new Map<string, number>();

  constructor(readonly builder: ProfileBuilder) {}

  of(name: string, kind: FrameKind): number {
    let index = this.known.get(name);
    if (index === undefined) {
      index = this.builder.functionIndex(importedFunction(name, '', kind));
      // Generated names may be endless, though they make few functions.
      if (name.length < 500 && this.known.size < 500_000) this.known.set(name, index);
    }
    return index;
  }
}

/** Turns the thread, stack trace and class of one chunk's events into stacks. */
export class ChunkStacks {
  private readonly builder: ProfileBuilder;
  private readonly methods = new Map<Key, number>();
  private readonly recentMethods: KeyCache;
  private readonly tagPairs = new PairTable();
  /** Pairs of a stack trace's position and a pair of tags, and the stack that each makes. */
  private readonly taggedTraces = new PairTable();
  private readonly stackIndexes: number[] = [];
  private rootAt = 0;
  private frameNumbers = new Float64Array();

  constructor(
    private readonly chunk: Chunk,
    private readonly functions: FunctionIndexes,
  ) {
    this.builder = functions.builder;
    this.recentMethods = new KeyCache(sizeOf(chunk.header) >> 10);
  }

  /** Returns a function that gives the index of the stack of the event now in `row`. */
  readerOf(row: Row, classField = ''): () => number {
    const { chunk, builder } = this;
    const threadAt = Math.max(row.indexOf('sampledThread'), row.indexOf('eventThread'));
    const threadTagOf = chunk.cached(row, threadAt, () => {
      const place = chunk.placeOf(row, threadAt);
      if (!place) return NO_TAG;
      const thread = chunk.rowAt(place);
      return builder.functionIndex(
        threadTag(threadPool(chunk.text(thread, 'javaName') || chunk.text(thread, 'osName'))),
      );
    });
    const classAt = row.indexOf(classField);
    const classTagOf = chunk.cached(row, classAt, () => {
      const name = chunk.text(row, classField);
      return name === '' ? NO_TAG : builder.functionIndex(importedClass(name));
    });
    const traceAt = row.indexOf('stackTrace');
    const stackOf = (): number => {
      const [thread, leafClass, trace] = [threadTagOf(), classTagOf(), chunk.placeOf(row, traceAt)];
      const index = this.taggedTraces.intern(trace?.position ?? 0, this.tagPairs.intern(thread, leafClass));
      this.stackIndexes[index] ??= this.newStack(thread, trace, leafClass);
      return this.stackIndexes[index];
    };
    const recent = new KeyCache(chunk.eventCounts.get(row.type) ?? 0);
    const keyAt = (index: number): number => {
      const key = index < 0 ? 0 : row.values[index];
      return typeof key === 'number' ? key : Number.POSITIVE_INFINITY;
    };
    return () => {
      const trace = keyAt(traceAt);
      const thread = keyAt(threadAt);
      const leafClass = keyAt(classAt);
      let stack = recent.get(trace, thread, leafClass);
      if (stack < 0) {
        stack = stackOf();
        recent.set(trace, thread, leafClass, stack);
      }
      return stack;
    };
  }

  private newStack(thread: number, trace: Place | undefined, leafClass: number): number {
    this.rootAt = STACK.length;
    if (leafClass !== NO_TAG) this.addCaller(leafClass, 0);
    if (trace) this.addFrames(this.chunk.rowAt(trace));
    if (thread !== NO_TAG) this.addCaller(thread, 0);
    return this.builder.stackIndex(STACK.subarray(this.rootAt));
  }

  private addCaller(functionIndex: number, line: number): void {
    STACK[--this.rootAt] = line;
    STACK[--this.rootAt] = functionIndex;
  }

  private addFrames(trace: Row): void {
    const isTruncated = trace.number('truncated') !== 0;
    const place = this.chunk.placeOf(trace, trace.indexOf('frames'));
    if (!place) return;
    const frame = this.chunk.rowOf(place.type);
    const [methodAt, lineAt] = [frame.indexOf('method'), frame.indexOf('lineNumber')];
    if (methodAt < 0) return;
    const input = this.chunk.cursorAt(place);
    const { isAllVarints, fields } = place.type;
    if (this.frameNumbers.length !== fields.length) this.frameNumbers = new Float64Array(fields.length);
    const numbers = this.frameNumbers;
    // One frame too many has the builder mark the cut.
    for (let left = Math.min(input.count(), MAX_STACK_DEPTH + 1); left > 0; left--) {
      const start = input.position;
      let method = -1;
      let line = 0;
      if (isAllVarints) {
        // As every known writer has them. Most of an import's time is spent here, so this does without the row.
        input.readVarints(numbers);
        method = this.recentMethods.get(numbers[methodAt], 0, 0);
        if (lineAt >= 0) line = numbers[lineAt];
      }
      if (method < 0) {
        input.position = start;
        line = frame.read(input).numberAt(lineAt);
        method = this.methods.get(frame.values[methodAt]) ?? this.newMethod(frame, methodAt);
        if (isAllVarints) this.recentMethods.set(numbers[methodAt], 0, 0, method);
      }
      this.addCaller(method, line > 0 && line < 2 ** 31 ? line | 0 : 0);
    }
    this.chunk.budget.spend(input.position - place.position);
    if (isTruncated) this.addCaller(this.builder.functionIndex(TRUNCATED), 0);
  }

  private newMethod(frame: Row, methodAt: number): number {
    const [key, place] = [frame.values[methodAt], this.chunk.placeOf(frame, methodAt)];
    if (!place) return this.functions.of('[unknown method]', 'marker');
    const method = this.functionOf(place, frame);
    this.methods.set(key, method);
    return method;
  }

  private functionOf(place: Place, frame: Row): number {
    const { chunk, functions } = this;
    const method = chunk.rowAt(place);
    const [holder, name] = [chunk.text(method, 'type'), chunk.text(method, 'name')];
    // The frame's type cannot tell: to the JDK, "Native" is a Java method. Else the holder is a library, or empty.
    if (holder !== '' && chunk.text(method, 'descriptor') !== NATIVE_DESCRIPTOR)
      return functions.of(`${holder}.${name}`, 'java');
    const info = nativeFunction(holder, name);
    return functions.of(info.name, chunk.text(frame, 'type') === 'Kernel' ? 'kernel' : info.kind);
  }
}
