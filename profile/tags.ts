import type { FrameKind, FunctionInfo } from './model.ts';

export interface Tag {
  /** In selectors, on the wire and in stored windows. */
  name: string;
  /**
   * Set if it has few values. They are then numbered with the service's functions, as frames of this kind, and
   * summaries keep their totals. Any other tag is an id.
   */
  kind?: FrameKind;
  /** The length of an id. It is written in lower-case hex, and stored beside its window for a shorter time. */
  idBytes?: number;
  /** Set if senders may give it as a frame at this end of a stack. Views show it there. */
  end?: 'root' | 'leaf';
}

export const POOL_TAG = { name: 'pool', kind: 'thread', end: 'root' } as const;
export const CLASS_TAG = { name: 'class', kind: 'class', end: 'leaf' } as const;
export const ENDPOINT_TAG = { name: 'endpoint', kind: 'endpoint' } as const;
export const TRACE_TAG = { name: 'trace_id', idBytes: 16 } as const;
export const SPAN_TAG = { name: 'span_id', idBytes: 8 } as const;
/** Within a child span: the span of its request. */
export const ROOT_SPAN_TAG = { name: 'root_span_id', idBytes: 8 } as const;
/** Of `wall`: `running`, `runnable`, `lock`, `io`, `sleep` or `idle`. */
export const THREAD_STATE_TAG = { name: 'thread_state', kind: 'thread_state' } as const;
/** Of `live`: how long ago the objects were allocated, as one of a few ranges. */
export const AGE_TAG = { name: 'age', kind: 'age' } as const;

/** UTF-16 units in the value of a label's tag. A longer one is cut. */
export const MAX_TAG_LENGTH = 256;
/** What one service may add in a day. Routes are dozens, so more come from names that hold ids. */
export const MAX_NEW_ENDPOINTS = 500;
/** The endpoint that stands for all those past a limit. */
export const OTHER_ENDPOINTS = '[other]';

/** What an entry may say beside its stack. A tag's position is its number in stored windows: only append. */
export const TAGS: readonly Tag[] = [
  POOL_TAG,
  CLASS_TAG,
  ENDPOINT_TAG,
  TRACE_TAG,
  SPAN_TAG,
  THREAD_STATE_TAG,
  AGE_TAG,
  ROOT_SPAN_TAG,
];

/** The tags that are like labels: a pprof label of the same name gives one, and selectors may name it. */
export const LABEL_TAGS = TAGS.filter(({ end }) => !end);

export function labelTag(name: string | undefined): Tag | undefined {
  return LABEL_TAGS.find((tag) => tag.name === name);
}

/** The tags in which a selector looks for a value. The span of a request stands for its child spans too. */
export function tagsMeantBy(tag: Tag): Tag[] {
  return tag === SPAN_TAG ? [SPAN_TAG, ROOT_SPAN_TAG] : [tag];
}

/** An id as it is stored, or nothing if the text is none. Tracers leave out leading zeros, and write 0 for no id. */
export function storedId({ idBytes = 0 }: Tag, text: string): string | undefined {
  const isId = text.length <= 2 * idBytes && /^[\da-f]+$/i.test(text) && /[^0]/.test(text);
  return isId ? text.toLowerCase().padStart(2 * idBytes, '0') : undefined;
}

/** One tag of a window's entries. */
export interface TagColumn<Value = string> {
  tag: Tag;
  values: Value[];
  /** For each entry: its place among the values, from 1, or 0 if it lacks the tag. */
  places: ArrayLike<number>;
}

/** The frame under whose name a tag's value is numbered and shown. */
export function tagFrame(kind: FrameKind, value: string): FunctionInfo {
  return { name: `[${kind}: ${value}]`, file: '', kind };
}

export function frameKindOf({ kind = 'id' }: Tag): FrameKind {
  return kind;
}

/** The frame that ends a stack while a view tells stacks apart by one of `LABEL_TAGS`. */
export function labelFrame(tag: Tag, value: string): FunctionInfo {
  return { name: `[${tag.name}: ${value}]`, file: '', kind: frameKindOf(tag) };
}
