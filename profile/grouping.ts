import { CallTree, ROOT, TRIMMED_KEY } from './call-tree.ts';
import { type Frame, FrameTable } from './frame-table.ts';
import { type FunctionInfo, marker, TRIMMED, tagValue } from './model.ts';
import type { Narrowed, Narrower } from './narrowing.ts';
import { isJava, packageOf } from './packages.ts';
import { frameKindOf, POOL_TAG, TAGS, type Tag } from './tags.ts';
import { deepestMatches, rebuilt } from './transforms.ts';

interface GroupingWords {
  one: string;
  many: string;
  /** Whether each sample is in one row only, so that self and total are the same. */
  isFlat?: boolean;
}

const WORDS = {
  function: { one: 'Function', many: 'Functions' },
  line: { one: 'Line', many: 'Lines' },
  package: { one: 'Package', many: 'Packages' },
  pool: { one: 'Thread pool', many: 'Pools', isFlat: true },
  class: { one: 'Class', many: 'Classes', isFlat: true },
  activity: { one: 'Activity', many: 'Activities', isFlat: true },
  endpoint: { one: 'Endpoint', many: 'Endpoints', isFlat: true },
  trace_id: { one: 'Trace', many: 'Traces', isFlat: true },
  span_id: { one: 'Span', many: 'Spans', isFlat: true },
  thread_state: { one: 'Thread state', many: 'States', isFlat: true },
  age: { one: 'Age', many: 'Ages', isFlat: true },
} satisfies Record<string, GroupingWords>;

/** What a row of a table stands for. */
export type Grouping = keyof typeof WORDS;
export const GROUPINGS = Object.keys(WORDS) as Grouping[];
export const GROUPING_WORDS: Record<Grouping, GroupingWords> = WORDS;

const APPLICATION: FunctionInfo = { name: 'application', file: '', kind: 'java' };
const OTHER_JVM_WORK: FunctionInfo = { name: 'other JVM work', file: '', kind: 'jvm' };

const startsWith = (pools: RegExp, functions: RegExp) => (frame: Frame) =>
  frame.kind === POOL_TAG.kind ? pools.test(tagValue(frame)) : functions.test(frame.name);

export const showsJit = startsWith(
  /^(?:C[12] CompilerThre|JVMCI(?:-native)? Co|Sweeper thread$)/,
  /^CompileBroker::(?:compiler_thread_loop|invoke_compiler_on_method)$/,
);

/**
 * The last of these that any frame of a stack shows is its activity. So what the JVM does on a Java thread, such as
 * loading a class, is the application's. Pools tell it where frames are missing; Linux cuts their names at 15 letters.
 */
const ACTIVITIES: { row: FunctionInfo; shows(frame: Frame): boolean }[] = [
  { row: APPLICATION, shows: () => true },
  { row: OTHER_JVM_WORK, shows: ({ kind }) => kind === 'jvm' },
  { row: APPLICATION, shows: ({ name, kind }) => isJava(name, kind) || /^(?:call_stub$|JavaCalls::)/.test(name) },
  {
    row: OTHER_JVM_WORK,
    shows: startsWith(
      /^(?:VM Thread$|VM Periodic Tas|Service Thread$|Monitor Deflati|Attach Listener$|Signal Dispatch)/,
      /^(?:VMThread|WatcherThread|ServiceThread|MonitorDeflationThread)::(?:run|\w+_thread_entry)$/,
    ),
  },
  {
    row: { name: 'GC', file: '', kind: 'jvm' },
    shows: startsWith(
      /^(?:GC Thread#|GC task thread|Gang worker#|G1 |CMS |Shenandoah |StringDedup|[XZ](?:Worker|Driver|Director|Stat$|Uncommitter|Unmapper))/,
      /^(?:(?:ConcurrentGCThread|WorkerThread|GangWorker|GCTaskThread)::(?:run|loop)$|VM_(?:G1|GenCollect|Parallel|Serial|Shenandoah|CGC|CMS|[XZ][A-Z]))/,
    ),
  },
  { row: { name: 'JIT', file: '', kind: 'jvm' }, shows: showsJit },
  {
    row: { name: 'profiler', file: '', kind: 'native' },
    shows: startsWith(/^(?:fleetflame$|JFR |Async-profiler )/, /^fleetflame(?:::|\.probes\.)/),
  },
];

/** A stack's activity is that of the highest rank among its frames. */
export function activityRank(frame: Frame): number {
  return ACTIVITIES.findLastIndex(({ shows }) => shows(frame));
}

export function activityName(rank: number): string {
  return ACTIVITIES[rank].row.name;
}

/** Turns trees of frames into trees of a table's rows, so that tables and comparisons treat every grouping alike. */
export class Grouper {
  /** Explains the keys of rows. */
  readonly table: FrameTable;
  /** Set if the rows are the values of a tag. */
  readonly tag?: Tag;
  /** By the key of a frame: that of its package, and its place in `ACTIVITIES`. */
  private readonly packages = new Map<number, number>();
  private readonly activities = new Map<number, number>();

  constructor(
    readonly frames: FrameTable,
    private readonly narrower: Narrower,
    readonly by: Grouping,
  ) {
    this.table = by === 'function' || by === 'line' ? frames : new FrameTable();
    this.tag = TAGS.find(({ name }) => name === by);
  }

  /** Narrows a tree, and groups what is left. */
  async apply(source: CallTree): Promise<Narrowed> {
    const { by, tag, narrower } = this;
    // A sample's activity and tags do not depend on which of its frames are shown.
    const narrowed = await (tag || by === 'activity' ? narrower.filter(source) : narrower.apply(source));
    const { tree } = narrowed;
    // Trimming takes frames, and a tag that is none stays known.
    const isExact = tag && !tag.end && narrower.required.length === 0;
    if (tag) return { ...narrowed, tree: this.byTag(tree, tag), trimmed: isExact ? 0 : narrowed.trimmed };
    if (by === 'activity') return { ...narrowed, tree: this.byActivity(tree) };
    return by === 'package' ? { ...narrowed, tree: this.byPackage(tree) } : narrowed;
  }

  /** A copy of a tree without the stacks of one activity. */
  withoutActivity(source: CallTree, name: string): CallTree {
    const places = this.activityPlaces(source);
    const tree = new CallTree();
    const placed = new Int32Array(source.size);
    for (let node = ROOT + 1; node < source.size; node++) {
      placed[node] = tree.child(placed[source.parents[node]], source.keys[node]);
      if (ACTIVITIES[places[node]].row.name !== name) tree.addSelf(placed[node], source.self[node]);
    }
    return tree;
  }

  /** The key of the row for a tag's frame or, with none, for the samples that lack the tag. */
  tagRow(frame?: FunctionInfo): number {
    return this.table.keyOf(frame ? { ...frame, name: tagValue(frame) } : marker(`[no ${this.by}]`));
  }

  /** How an answer names a row, and says where its code is. */
  describe(key: number): FunctionInfo & { function?: string; line?: number } {
    const { name, file, kind, line } = this.table.frames[key];
    if (this.by !== 'line') return { name, file, kind };
    return { name: line > 0 ? `${name}:${line}` : name, file, kind, function: name, line };
  }

  private cached(known: Map<number, number>, key: number, compute: (frame: Frame) => number): number {
    const value = known.get(key) ?? compute(this.frames.frames[key]);
    known.set(key, value);
    return value;
  }

  private byPackage(source: CallTree): CallTree {
    return rebuilt(source, (tree, key, parent) => {
      const row = this.cached(this.packages, key, ({ name, kind }) =>
        this.table.keyOf({ name: packageOf(name, kind), file: '', kind }),
      );
      return tree.keys[parent] === row ? parent : tree.child(parent, row);
    });
  }

  private byTag(source: CallTree, tag: Tag): CallTree {
    const { end } = tag;
    const { frames } = this.frames;
    const { parents, keys } = source;
    const tagged = deepestMatches(source, (key) => frames[key].kind === frameKindOf(tag));
    return flat(source, (node) => {
      if (tagged[node] > ROOT) return this.tagRow(frames[keys[tagged[node]]]);
      const isUnknown = keys[node] === TRIMMED_KEY && (end === 'leaf' || (end === 'root' && parents[node] === ROOT));
      return isUnknown ? this.table.keyOf(TRIMMED) : this.tagRow();
    });
  }

  /** For each node, the place of its stack's activity. */
  private activityPlaces({ parents, keys, size }: CallTree): Uint8Array {
    const places = new Uint8Array(size);
    for (let node = ROOT + 1; node < size; node++) {
      const own = this.cached(this.activities, keys[node], activityRank);
      places[node] = Math.max(own, places[parents[node]]);
    }
    return places;
  }

  private byActivity(source: CallTree): CallTree {
    const { parents, keys } = source;
    const places = this.activityPlaces(source);
    return flat(source, (node) => {
      const frame = this.frames.frames[keys[node]];
      // Nothing is known of a lone marker, such as the CPU that no sample covered.
      const isUnknown = parents[node] === ROOT && frame.kind === 'marker';
      return this.table.keyOf(isUnknown ? frame : ACTIVITIES[places[node]].row);
    });
  }
}

function flat(source: CallTree, rowOf: (node: number) => number): CallTree {
  const tree = new CallTree();
  for (let node = ROOT + 1; node < source.size; node++) {
    if (source.self[node] > 0) tree.addSelf(tree.child(ROOT, rowOf(node)), source.self[node]);
  }
  return tree;
}
