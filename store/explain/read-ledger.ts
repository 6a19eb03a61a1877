// Reads chosen moments into a ledger.
import type { Pair } from '../../profile/compare/traffic.ts';
import { BASE, type Column, Ledger, type Measure, OUTSIDE, QUERY } from '../../profile/explain/ledger.ts';
import { type Shape, StackShapes } from '../../profile/explain/stack-shapes.ts';
import { activityName } from '../../profile/grouping.ts';
import { tagValue } from '../../profile/model.ts';
import type { Narrowing } from '../../profile/narrowing.ts';
import { REQUESTS_TYPE } from '../../profile/requests.ts';
import { SignalTotals } from '../../profile/signals.ts';
import { CLASS_TAG, ENDPOINT_TAG, POOL_TAG, THREAD_STATE_TAG } from '../../profile/tags.ts';
import { SECOND_MS } from '../../profile/time.ts';
import { type Entries, FIRST_OWN_STACK } from '../codecs/entries.ts';
import { addWindowSignals } from '../codecs/signal-columns.ts';
import type { FunctionNames } from '../function-names.ts';
import type { Dictionary } from '../read/dictionary.ts';
import { tablesOf, tagReader } from '../requests/request-windows.ts';
import type { Reader } from '../selection/reader.ts';
import type { WindowRow } from '../windows.ts';
import type { ListedMoment } from './moments.ts';

const SIGNALS = ['gc_pause', 'run_queue', 'throttled'] as const;
const MEASURE_OF_TYPE: Record<string, Measure> = {
  lock: 'lock',
  lock_holder: 'holder',
  alloc: 'alloc',
  exceptions: 'exceptions',
};
const MEASURE_OF_STATE: Record<string, Measure> = { runnable: 'runnable', io: 'wait', sleep: 'wait' };

/** The shape of each entry's stack. `known` holds those of the dictionary's nodes. */
function shapeReader(shapes: StackShapes, dictionary: Dictionary, known: Map<number, Shape>, { own }: Entries) {
  const ofOwn: Shape[] = [];
  const find = (stack: number): Shape | undefined =>
    stack >= FIRST_OWN_STACK ? ofOwn[stack - FIRST_OWN_STACK] : stack === 0 ? shapes.root : known.get(stack);
  return (stack: number): Shape => {
    const unknown: number[] = [];
    let shape = find(stack);
    for (let node = stack; !shape; shape = find(node)) {
      unknown.push(node);
      node = node >= FIRST_OWN_STACK ? own.parents[node - FIRST_OWN_STACK] : dictionary.parents[node];
    }
    for (const node of unknown.reverse()) {
      const isOwn = node >= FIRST_OWN_STACK;
      shape = shapes.child(
        shape,
        dictionary.functions[isOwn ? own.frames[node - FIRST_OWN_STACK] : dictionary.frames[node]],
      );
      if (isOwn) ofOwn[node - FIRST_OWN_STACK] = shape;
      else known.set(node, shape);
    }
    return shape;
  };
}

interface Target {
  column: Column;
  place: number;
}

/** Books the samples of one service. */
class Booking {
  private readonly shapes: StackShapes;
  private readonly known = new Map<Dictionary, Map<number, Shape>>();
  /** By shape, and then by type and tags. Null for what does not count. */
  private readonly targets = new Map<Shape, Map<string, Target | null>>();

  constructor(
    private readonly ledger: Ledger,
    private readonly names: FunctionNames,
    private readonly narrowing: Narrowing,
  ) {
    this.shapes = new StackShapes((number) => names.get(number), narrowing);
  }

  add(dictionary: Dictionary, entries: Entries, type: string, moment: number): void {
    const known = this.known.get(dictionary) ?? new Map<number, Shape>();
    this.known.set(dictionary, known);
    const shapeOf = shapeReader(this.shapes, dictionary, known, entries);
    const detailTag = type === 'wall' ? THREAD_STATE_TAG : CLASS_TAG;
    const [endpointAt, poolAt, detailAt] = [ENDPOINT_TAG, POOL_TAG, detailTag].map((tag) =>
      tagReader<number>(entries, tag),
    );
    const sums = new Map<Target, { weight: number; samples: number }>();
    for (const [entry, stack] of entries.stacks.entries()) {
      const detail = type === 'wall' || type === 'exceptions' ? detailAt(entry) : 0;
      const target = this.targetOf(shapeOf(stack), type, endpointAt(entry), poolAt(entry), detail);
      if (!target) continue;
      const total = sums.get(target) ?? { weight: 0, samples: 0 };
      total.weight += entries.weights[entry];
      total.samples += entries.counts[entry];
      sums.set(target, total);
    }
    for (const [{ column, place }, { weight, samples }] of sums)
      this.ledger.addAt(column, place, moment, weight, samples);
  }

  private targetOf(shape: Shape, type: string, endpoint: number, pool: number, detail: number): Target | null {
    const ofShape = this.targets.get(shape) ?? new Map<string, Target | null>();
    this.targets.set(shape, ofShape);
    const key = `${type} ${endpoint} ${pool} ${detail}`;
    let target = ofShape.get(key);
    if (target === undefined) {
      target = this.newTarget(shape, type, endpoint, pool, detail);
      ofShape.set(key, target);
    }
    return target;
  }

  private newTarget(shape: Shape, type: string, endpoint: number, pool: number, detail: number): Target | null {
    const [endpointName, poolName, detailName] = [endpoint, pool, detail].map((number) =>
      number === 0 ? '' : tagValue(this.names.get(number)),
    );
    const activity = activityName(Math.max(shape.activityRank, pool && this.shapes.traitsOf(pool).activityRank));
    let measure: Measure | undefined = MEASURE_OF_TYPE[type];
    if (type === 'wall') measure = detailName === 'lock' ? (shape.blocker ?? 'lock') : MEASURE_OF_STATE[detailName];
    if (type === 'cpu') measure = activity === 'GC' ? 'gc_cpu' : 'cpu';
    const isKept = shape.hasFocus && (!this.narrowing.pool || this.narrowing.pool === poolName);
    if (!measure || activity === 'profiler' || !(isKept || measure === 'gc_cpu')) return null;
    const { path } = shape;
    const call =
      type === 'exceptions' ? detailName : shape.call || (path.length > 0 || !poolName ? '' : `the pool ${poolName}`);
    const column = this.ledger.column(measure);
    // A holder keeps all requests waiting, whichever it serves.
    const served = (measure !== 'holder' && endpointName) || OUTSIDE;
    return { column, place: column.placeOf({ endpoint: served, path, call }) };
  }
}

async function readSide(
  reader: Reader,
  ledger: Ledger,
  serviceId: number,
  moments: Map<number, ListedMoment>,
  types: string[],
  narrowing: Narrowing,
): Promise<void> {
  const { samples } = reader.caches;
  const windowsOf = (wanted: string[]): Map<WindowRow, { type: string; moment: number }> =>
    new Map(
      [...moments].flatMap(([moment, { windows }]) =>
        [...windows].flatMap(([type, window]) => (wanted.includes(type) ? [[window, { type, moment }] as const] : [])),
      ),
    );
  const sampled = windowsOf(types);
  const booking = new Booking(ledger, await samples.names(serviceId), narrowing);
  for await (const [dictionary, windows] of samples.byDictionary(serviceId, [...sampled.keys()], reader.checkpoint)) {
    for await (const some of samples.entries(serviceId, windows)) {
      for (const [window, entries] of some) {
        const { type, moment } = sampled.get(window) as { type: string; moment: number };
        booking.add(dictionary, entries, type, moment);
      }
      await reader.checkpoint(ledger.bytes, some.length / 8);
    }
  }

  const counted = windowsOf([REQUESTS_TYPE]);
  const tables = await tablesOf(
    samples,
    serviceId,
    Array.from(counted.keys(), (window) => [window]),
    { checkpoint: reader.checkpoint },
  );
  for (const [index, { moment }] of [...counted.values()].entries()) {
    for (const [endpoint, { requests, nanos }] of tables[index]) {
      ledger.add('requests', { endpoint }, moment, requests, requests);
      ledger.add('latency', { endpoint }, moment, nanos);
    }
  }
}

/** What every moment of both sides has. A figure that only some JVMs give would seem to change as they come and go. */
export interface Coverage {
  hasWall: boolean;
  signals: Measure[];
}

export async function readLedger(
  reader: Reader,
  serviceIds: Pair<number>,
  moments: Pair<ListedMoment[]>,
  memberScales: Map<string, number>,
  narrowing: Narrowing,
): Promise<{ ledger: Ledger; coverage: Coverage }> {
  const signalsOf = new Map(
    moments.flat().map((moment) => {
      const totals = new SignalTotals();
      addWindowSignals(totals, moment.windows.get('cpu') as WindowRow);
      return [moment, totals];
    }),
  );
  const isCovered = (has: (moment: ListedMoment) => unknown): boolean =>
    moments.every((side) => side.filter(has).length >= 0.9 * side.length);
  const hasWall = isCovered(({ windows }) => windows.has('wall'));
  const signals = SIGNALS.filter((name) => isCovered((moment) => signalsOf.get(moment)?.get(name)));
  const types = ['cpu', hasWall ? 'wall' : 'lock', 'lock_holder', 'alloc', 'exceptions'];

  const ledger = new Ledger();
  const jvms = new Map<string, number>();
  for (const side of [BASE, QUERY] as const) {
    const numbered = new Map<number, ListedMoment>();
    for (const listed of moments[side].filter(({ windows }) => !hasWall || windows.has('wall'))) {
      const { member, block, startMs, durationMs, scale } = listed;
      const { name, isPod } = member;
      const jvm = jvms.get(name) ?? ledger.jvms.push({ name, isPod, scale: memberScales.get(name) ?? 0 }) - 1;
      jvms.set(name, jvm);
      const moment = ledger.moments.push({ side, jvm, block, startMs, seconds: durationMs / SECOND_MS, scale }) - 1;
      numbered.set(moment, listed);
      for (const signal of signals) ledger.add(signal, {}, moment, signalsOf.get(listed)?.get(signal)?.value ?? 0);
    }
    await readSide(reader, ledger, serviceIds[side], numbered, types, narrowing);
  }
  if (!hasWall && !narrowing.pool && !narrowing.focus) ledger.addUnseen();
  return { ledger, coverage: { hasWall, signals } };
}
