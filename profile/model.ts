/** A kind's position is its number on the wire, in stack ids and in the database: only append. Tags come last. */
export const FRAME_KINDS = [
  'unknown',
  'java',
  'native',
  'jvm',
  'kernel',
  'marker',
  'thread',
  'class',
  'endpoint',
  'id',
  'thread_state',
  'age',
] as const;
export type FrameKind = (typeof FRAME_KINDS)[number];

export interface FunctionInfo {
  name: string;
  file: string;
  kind: FrameKind;
}

/** Root first, two numbers a frame: an index into the table's functions, then a line (0 if unknown). */
export type Stack = ArrayLike<number>;

export interface StackTable {
  functions: FunctionInfo[];
  stacks: Stack[];
}

/** Distinct stacks, with the samples and the weight of each. Weights are whole numbers in the type's unit. */
export interface Profile extends StackTable {
  counts: number[];
  weights: number[];
}

/** Frames in a stack, tags included. The agent cuts at 2,048; imports are cut here. */
export const MAX_STACK_DEPTH = 4096;
/** UTF-16 units in a function's or a file's name. */
export const MAX_NAME_LENGTH = 2048;

export function marker(name: string): FunctionInfo {
  return { name, file: '', kind: 'marker' };
}

export const TRUNCATED = marker('[truncated]');
export const TRIMMED = marker('[trimmed]');
export const OVER_QUOTA = marker('[over quota]');
export const NO_FRAMES = marker('[no frames]');
export const HIDDEN = marker('[hidden]');

const TAG_KINDS = new Set(FRAME_KINDS.slice(FRAME_KINDS.indexOf('thread')));

/** Tags label a stack without being code: they take no self time and are in no function table. */
export function isTag(kind: FrameKind): boolean {
  return TAG_KINDS.has(kind);
}

/** The root frame that names a thread pool. */
export function threadTag(pool: string): FunctionInfo {
  return { name: `[thread: ${pool}]`, file: '', kind: 'thread' };
}

/** The leaf frame that names an allocated or locked class. */
export function classTag(className: string): FunctionInfo {
  return { name: `[class: ${className}]`, file: '', kind: 'class' };
}

/** The value, such as a pool or a class, that a tag's frame names. */
export function tagValue(tag: FunctionInfo): string {
  return tag.name.slice(tag.name.indexOf(': ') + 2, -1);
}

export function sum(values: ArrayLike<number>): number {
  let total = 0;
  for (let i = 0; i < values.length; i++) total += values[i];
  return total;
}
