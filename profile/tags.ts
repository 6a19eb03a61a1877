import type { FrameKind, FunctionInfo } from './model.ts';

export interface Tag {
  /** In selectors, on the wire and in stored windows. */
  name: string;
  /**
   * Set if it has few values. They are then numbered with the service's functions, as frames of this kind, and
   * summaries keep their totals. Any other tag's values stand as text in each window, and go with it.
   */
  kind?: FrameKind;
  /** Set if senders may give it as a frame at this end of a stack. Views show it there. */
  end?: 'root' | 'leaf';
}

export const POOL_TAG = { name: 'pool', kind: 'thread', end: 'root' } as const;
export const CLASS_TAG = { name: 'class', kind: 'class', end: 'leaf' } as const;

/** What an entry may say beside its stack. A tag's position is its number in stored windows: only append. */
export const TAGS: readonly Tag[] = [
  POOL_TAG,
  CLASS_TAG,
  { name: 'endpoint', kind: 'endpoint' },
  { name: 'trace_id' },
  { name: 'span_id' },
];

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
