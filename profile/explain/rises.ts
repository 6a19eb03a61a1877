// Everything that rose beyond noise, before any of it is told from its consequences. The bars are all here.
import { sum } from '../model.ts';
import { BASE, type Measure, QUERY } from './ledger.ts';
import type { Bar } from './rise.ts';
import { type CodeChange, findChanges } from './search.ts';
import { addedIn, type Cell, type Change, type Judge } from './site-judge.ts';
import { findTraffic } from './traffic-rise.ts';

/** One thread all the time, in nanoseconds a second. */
const THREAD = 1e9;
/** Of its endpoints' usual duration, and of the time of all requests: what a rise must add. */
const SHARE_OF_REQUEST = 0.1;
const SHARE_OF_ALL = 0.02;
/** Or of the time of one JVM's requests, so that a large fleet does not hide a few slow pods. */
const SHARE_OF_ONE_JVM = 0.5;
/** The same code can take half as much CPU again beside a busy neighbour, while I/O and sleeps are steadier. */
const GROWTHS = { cpu: 1.5, wait: 1.2, unseen: 1.2, lock: 1.5, queue: 1.5, handoff: 1.2 };
const WAITS = ['wait', 'unseen', 'lock', 'queue', 'handoff'] as const;

export interface Rises {
  traffic?: Change;
  /** Of the selected requests' duration. */
  latency?: Change;
  /** In the selected requests or, with none counted, in all threads. */
  cpu: CodeChange[];
  waits: CodeChange[];
  /** CPU that the selected requests can only feel by having to share the processors. */
  otherCpu: CodeChange[];
  alloc: CodeChange[];
  exceptions: CodeChange[];
  holders: CodeChange[];
  gc?: Change;
  starved?: Change;
}

export const expectedIn = (cells: Cell[]): number => sum(cells.map(({ expected }) => expected));

/** The cells of a measure in all compared requests, and outside them. */
export function allCells(judge: Judge, measure: Measure): Cell[] {
  const compared = new Set([...judge.requests.keys()].filter((endpoint) => judge.isCompared(endpoint)));
  return [...(judge.isCounted ? judge.cells(measure, compared) : []), ...judge.cells(measure)];
}

function inRequests(
  judge: Judge,
  measure: keyof typeof GROWTHS,
  endpoints: Set<string>,
  latency?: Change,
): CodeChange[] {
  const barOf = (some: string[]): Bar => ({
    growth: GROWTHS[measure],
    least: SHARE_OF_REQUEST * judge.usualNanos(some),
  });
  const jvmCount = sum(judge.ledger.jvms.map(({ scale }) => scale));
  const leastAdded =
    Math.min(SHARE_OF_ALL, SHARE_OF_ONE_JVM / jvmCount) * expectedIn(judge.cells('latency', endpoints));
  const changes = findChanges(judge, measure, judge.cells(measure, endpoints), barOf, leastAdded);
  // Time that only moved, as to a renamed function, makes no request slower.
  const rivals: Measure[] = measure === 'cpu' ? ['cpu'] : ['cpu', ...WAITS];
  // In a few of many JVMs, the noise of the rest would decide that. Their own requests tell it.
  const isInSlowFew = ({ jvms }: Change): boolean =>
    !!jvms && jvms.length < jvmCount / 4 && jvms.every((jvm) => latency?.jvms?.includes(jvm));
  return changes.filter(
    (change) =>
      isInSlowFew(change) ||
      addedIn(rivals.flatMap((rival) => judge.cells(rival, new Set(change.endpoints)))) >= change.added / 2,
  );
}

/** Rises of a count or of bytes, which matter by their share of all of it. */
function ofAmount(judge: Judge, measure: Measure, growth: number, leastASecond: number): CodeChange[] {
  const cells = allCells(judge, measure);
  const leastAdded = Math.max(leastASecond * judge.seconds[QUERY], expectedIn(cells) / 4);
  const barOf = (endpoints: string[]): Bar => ({
    growth,
    least: leastAdded / (endpoints.length > 0 ? judge.requestsOf(QUERY, endpoints) || 1 : judge.seconds[QUERY]),
  });
  const parts = [cells.filter(({ endpoint }) => endpoint), cells.filter(({ endpoint }) => !endpoint)];
  return parts
    .flatMap((part) => findChanges(judge, measure, part, barOf, leastAdded))
    .sort((a, b) => b.added - a.added);
}

/** `selected` are the compared endpoints that were asked about. */
export function findRises(judge: Judge, selected: Set<string>): Rises {
  const traffic = findTraffic(judge);
  const { isCounted, seconds } = judge;
  const usualCpu = judge.total('cpu', BASE) / seconds[BASE];
  const bySecond = (measure: Measure, growth: number, least: number): CodeChange[] =>
    findChanges(judge, measure, judge.cells(measure), () => ({ growth, least }), (least * seconds[QUERY]) / 4);
  const signal = (measure: Measure, least: number, growth = 2): Change | undefined =>
    judge.test(measure, judge.cells(measure), () => ({ growth, least }));

  const latencies = judge.cells('latency', selected);
  const latency = judge.test('latency', latencies, (endpoints) => ({
    growth: 1 + 2 * SHARE_OF_REQUEST,
    least: SHARE_OF_REQUEST * judge.usualNanos(endpoints),
  }));
  // A machine's other work comes and goes, so a wait for a processor counts only where it is large.
  const starved = (): Change | undefined => {
    if (!isCounted)
      return (
        signal('throttled', THREAD / 20) ??
        signal('run_queue', THREAD / 4, 4) ??
        signal('run_queue', Math.max(THREAD, usualCpu))
      );
    const least = Math.max(expectedIn(latencies) / 2, 1e6 * judge.requestsOf(QUERY, selected)) / seconds[QUERY];
    return latency && (signal('throttled', Math.min(THREAD / 20, least / 4)) ?? signal('run_queue', least));
  };
  const others = new Set([...judge.requests.keys()].filter((name) => judge.isCompared(name) && !selected.has(name)));
  // The JVM's own threads, such as the compiler's, work in bursts.
  const isNotable = (change: CodeChange): boolean => !!change.function || change.after - change.before >= THREAD / 4;
  return {
    traffic,
    latency,
    cpu: isCounted
      ? inRequests(judge, 'cpu', selected, latency)
      : bySecond('cpu', GROWTHS.cpu, Math.max(THREAD / 50, usualCpu / 10)).filter(isNotable),
    waits: WAITS.flatMap((measure) =>
      isCounted ? inRequests(judge, measure, selected, latency) : bySecond(measure, 2, THREAD / 5),
    ),
    otherCpu: isCounted
      ? [
          ...bySecond('cpu', 2, Math.max(THREAD / 10, usualCpu / 4)).filter(isNotable),
          ...inRequests(judge, 'cpu', others),
        ]
      : [],
    alloc: ofAmount(judge, 'alloc', 1.5, 1 << 20),
    exceptions: ofAmount(judge, 'exceptions', 3, 1),
    holders: findChanges(judge, 'holder', judge.cells('holder'), () => ({ growth: 1.5, least: THREAD / 100 })),
    gc: signal('gc_pause', THREAD / 100) ?? signal('gc_cpu', THREAD / 10),
    starved: starved(),
  };
}
