import type { ProfileBuilder } from '../../builder.ts';
import { type FrameKind, MAX_STACK_DEPTH, marker, TRUNCATED, threadTag } from '../../model.ts';
import { threadPool } from '../../normalise.ts';
import { PairTable } from '../../pair-table.ts';
import { importedClass, importedFunction, nativeFunction } from '../frame-names.ts';
import type { Chunk, Place } from './chunk.ts';
import type { Key } from './input.ts';
import type { Row } from './values.ts';

const NO_TAG = -1;
/** What async-profiler and its forks give as the signature of a function that is not Java. */
const NATIVE_DESCRIPTOR = '()L;';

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
  private readonly tagPairs = new PairTable();
  /** Pairs of a stack trace's position and a pair of tags, and the stack that each makes. */
  private readonly taggedTraces = new PairTable();
  private readonly stackIndexes: number[] = [];

  constructor(
    private readonly chunk: Chunk,
    private readonly functions: FunctionIndexes,
  ) {
    this.builder = functions.builder;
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
    const classTagOf = chunk.cached(row, row.indexOf(classField), () => {
      const name = chunk.text(row, classField);
      return name === '' ? NO_TAG : builder.functionIndex(importedClass(name));
    });
    const traceAt = row.indexOf('stackTrace');
    return () => {
      const [thread, leafClass, trace] = [threadTagOf(), classTagOf(), chunk.placeOf(row, traceAt)];
      const index = this.taggedTraces.intern(trace?.position ?? 0, this.tagPairs.intern(thread, leafClass));
      this.stackIndexes[index] ??= this.newStack(thread, trace, leafClass);
      return this.stackIndexes[index];
    };
  }

  private newStack(thread: number, trace: Place | undefined, leafClass: number): number {
    // Gathered leaf first and line before function, then reversed.
    const frames = leafClass === NO_TAG ? [] : [0, leafClass];
    if (trace) this.addFrames(this.chunk.rowAt(trace), frames);
    if (thread !== NO_TAG) frames.push(0, thread);
    return this.builder.stackIndex(frames.reverse());
  }

  private addFrames(trace: Row, frames: number[]): void {
    const isTruncated = trace.number('truncated') !== 0;
    const place = this.chunk.placeOf(trace, trace.indexOf('frames'));
    const row = place && this.chunk.rowOf(place.type);
    const [methodAt, lineAt] = [row?.indexOf('method') ?? -1, row?.indexOf('lineNumber') ?? -1];
    if (!place || methodAt < 0) return;
    this.chunk.forEachItem(place, (frame) => {
      const line = frame.numberAt(lineAt);
      const key = frame.values[methodAt];
      let method = this.methods.get(key);
      if (method === undefined) {
        const place = this.chunk.placeOf(frame, methodAt);
        method = place ? this.functionOf(place, frame) : this.builder.functionIndex(marker('[unknown method]'));
        if (place) this.methods.set(key, method);
      }
      // One frame too many has the builder mark the cut.
      return frames.push(line > 0 && line < 2 ** 31 ? line : 0, method) <= MAX_STACK_DEPTH * 2;
    });
    if (isTruncated) frames.push(0, this.builder.functionIndex(TRUNCATED));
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
