import { type CallTree, NONE } from './call-tree.ts';
import { type FunctionInfo, isTag, TRIMMED } from './model.ts';

export interface Frame extends FunctionInfo {
  /** 0 if unknown, or if the tree is not split by line. */
  line: number;
}

/** Gives keys to frames by name and line, so that trees of several services merge. */
export class FrameTable {
  readonly frames: Frame[] = [];
  private readonly keys = new Map<string, number>();

  constructor() {
    this.keyOf(TRIMMED);
  }

  keyOf(info: FunctionInfo, line = 0): number {
    const id = line === 0 ? info.name : `${info.name}\0${line}`;
    let key = this.keys.get(id);
    if (key === undefined) {
      key = this.frames.push({ name: info.name, file: info.file, kind: info.kind, line }) - 1;
      this.keys.set(id, key);
    }
    return key;
  }

  /** The key of a function with no line, or `NONE`. */
  find(name: string): number {
    return this.keys.get(name) ?? NONE;
  }

  readonly isTag = (key: number): boolean => isTag(this.frames[key].kind);
}

/** A tree with the table that explains its keys. */
export interface NamedTree {
  tree: CallTree;
  table: FrameTable;
}
