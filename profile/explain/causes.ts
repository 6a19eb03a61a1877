// Tells causes from their consequences, and ranks them. docs/explain-method.md gives the rules.
import { sum } from '../model.ts';
import { BASE, type Ledger, type Measure, QUERY } from './ledger.ts';
import { allCells, expectedIn, findRises, type Rises } from './rises.ts';
import type { CodeChange } from './search.ts';
import { addedIn, type Change, Judge, risesBy } from './site-judge.ts';

export const CAUSE_KINDS = ['cpu', 'wait', 'lock', 'gc', 'starved', 'traffic', 'exceptions'] as const;
export type CauseKind = (typeof CAUSE_KINDS)[number];

/** A thread that was woken counts as waiting until it runs, so stalls can lengthen a wait by about their own size. */
const STALL_MARGIN = 1.5;
/** A queue multiplies the delay that feeds it by up to this much. A delay of that share of a request may overflow it. */
const MOST_AMPLIFIED = 20;
const OVERFLOWING_SHARE = 0.2;
/** Time that no sample covers may be a queue's, but also a slow dependency's. */
const MOST_AMPLIFIED_UNSEEN = 5;
/** The most CPU that making and throwing an exception is taken to cost. */
const EXCEPTION_NANOS = 250_000;
/** A JVM whose CPU grew by this much has starved itself. A busy neighbour alone can add less. */
const HUNGRY_GROWTH = 0.75;
const MOST_CAUSES = 10;

/** Times are added up over the whole query. */
export interface Effect {
  kind: CauseKind;
  nanos: number;
  change: Change | CodeChange;
}

export interface Cause extends Effect {
  /** The code to look at. For `gc` it is what allocates more. */
  code?: CodeChange;
  /** Of a lock: the deepest own function of those who held it, and its caller. */
  holder?: string;
  holderCaller?: string;
  /** The CPU that it adds. */
  cpuNanos: number;
  /** What it brought about. `nanos` includes these. */
  effects: Effect[];
}

export interface Explanation {
  judge: Judge;
  rises: Rises;
  /** The endpoints that were asked about, new ones too. Empty unless requests are counted. */
  endpoints: string[];
  causes: Cause[];
}

function causeOf(kind: CauseKind, change: Change, nanos: number, more: Partial<Cause> = {}): Cause {
  return { kind, change, nanos: Math.max(0, nanos), cpuNanos: 0, effects: [], ...more };
}

function fold(owner: Cause, { kind, nanos, change, cpuNanos }: Cause): void {
  owner.nanos += nanos;
  owner.cpuNanos += cpuNanos;
  owner.effects.push({ kind, nanos, change });
}

const isStall = ({ kind }: Effect): boolean => kind === 'gc' || kind === 'starved';

const largest = (causes: Cause[], field: 'nanos' | 'cpuNanos' = 'nanos'): Cause | undefined =>
  causes.toSorted((a, b) => b[field] - a[field])[0];

/** Whether the rise of one is in the other's function, or beneath it. */
function isWithin(inner: CodeChange, outer: CodeChange): boolean {
  const beneath = inner.cells.filter(({ path }) => path.includes(outer.function ?? ''));
  return inner.function === outer.function || addedIn(beneath) > inner.added / 2;
}

const isSameCode = (a: CodeChange, b: CodeChange): boolean => isWithin(a, b) || isWithin(b, a);

/** Whether a slower step is what a lock's holder does under the lock, and the queue is a large part of the harm. */
function isHeldUpBy(lock: CodeChange, holder: CodeChange, { kind, code, nanos }: Cause): boolean {
  if (!code || (kind !== 'cpu' && code.measure !== 'wait')) return false;
  const beneath = code.cells.filter(({ path }) => path.includes(lock.function ?? ''));
  return isSameCode(code, holder) && addedIn(beneath) > code.added / 2 && lock.added >= nanos / 2;
}

/** Whether most of the JVMs that show either show both, or that cannot be told. */
function isInSameJvms({ jvms: some }: Change, { jvms: others }: Change): boolean {
  if (!some || !others) return true;
  return 2 * some.filter((jvm) => others.includes(jvm)).length >= Math.max(some.length, others.length);
}

class Reasoning {
  causes: Cause[] = [];
  readonly rises: Rises;
  /** The time that the selected requests gained, at the query's mix of endpoints. Without requests, no limit. */
  private readonly slowerNanos: number;

  constructor(
    private readonly judge: Judge,
    private readonly selected: Set<string>,
  ) {
    this.rises = findRises(judge, selected);
    this.slowerNanos = judge.isCounted ? addedIn(judge.cells('latency', selected)) : Number.POSITIVE_INFINITY;
  }

  run(endpoints: string[]): void {
    const { cpu, otherCpu, waits } = this.rises;
    for (const code of cpu) this.causes.push(causeOf('cpu', code, code.added, { code, cpuNanos: code.added }));
    for (const code of otherCpu) this.causes.push(causeOf('cpu', code, 0, { code, cpuNanos: code.added }));
    const real = waits.filter((code) => !this.isStalled(code));
    for (const code of real.filter(({ measure }) => measure === 'wait'))
      this.causes.push(causeOf('wait', code, code.added, { code }));
    this.addExceptions();
    this.addTraffic(endpoints);
    const queues = real.filter(({ measure }) => measure !== 'wait');
    this.addStalls(sum(queues.map(({ measure, added }) => (measure === 'unseen' ? 0 : added))));
    for (const code of queues) {
      if (code.measure === 'unseen') this.addUnseen(code);
      else this.addQueue(code);
    }
  }

  private added(measure: Measure): number {
    return Math.max(0, addedIn(this.judge.cells(measure)));
  }

  /** Every request that is under way feels a pause. */
  private pausedNanos(): number {
    const { judge } = this;
    const share = this.added('gc_pause') / judge.seconds[QUERY] / 1e9;
    return share * sum(judge.cells('latency', this.selected).map(({ weight }) => weight));
  }

  private queuedNanos(): number {
    return Math.max(this.added('run_queue'), this.added('throttled'));
  }

  /** Whether a wait that was there before grew by no more than pauses and the run queue can account for. */
  private isStalled(code: CodeChange): boolean {
    const { judge } = this;
    const isNew = code.measure === 'wait' && code.before < code.after / 20;
    const seen = Math.max(0, addedIn(allCells(judge, 'runnable')));
    const stalled = Math.max(0, this.queuedNanos() - seen) + Math.max(this.pausedNanos(), this.added('gc_pause'));
    if (!judge.isCounted) return !isNew && code.added <= STALL_MARGIN * stalled;
    // Threads wait for a processor as often as they wake, and as long as they run.
    const cpu = sum(judge.cells('cpu', new Set(code.endpoints)).map(({ weight }) => weight));
    const share = Math.max(
      judge.requestsOf(QUERY, code.endpoints) / judge.requestsOf(QUERY) || 0,
      code.measure === 'unseen' ? cpu / judge.total('cpu', QUERY) || 0 : 0,
    );
    return !isNew && code.added <= STALL_MARGIN * stalled * share;
  }

  /** Adds a cause, which takes over some others. */
  private absorb(owner: Cause, isTaken: (cause: Cause) => unknown): void {
    const taken = this.causes.filter(isTaken);
    for (const cause of taken) fold(owner, cause);
    this.causes = [...this.causes.filter((cause) => !taken.includes(cause)), owner];
  }

  /** Takes over the CPU causes in the same code, if `isWorth` says so. */
  private absorbCpu(owner: Cause, isWorth: (cpu: Cause) => boolean): void {
    this.absorb(
      owner,
      (cause) =>
        cause.kind === 'cpu' && cause.code && owner.code && isSameCode(cause.code, owner.code) && isWorth(cause),
    );
  }

  private addExceptions(): void {
    for (const code of this.rises.exceptions) {
      const cause = causeOf('exceptions', code, 0, { code });
      this.absorbCpu(cause, ({ cpuNanos }) => cpuNanos <= code.added * EXCEPTION_NANOS);
      if (this.causes.some((other) => other.cpuNanos > 0 && other.code && isSameCode(other.code, code))) continue;
      // Their CPU may be too little to be a cause by itself.
      const cpu = this.judge.cells('cpu', this.judge.isCounted ? this.selected : undefined);
      const beneath = cpu.filter(({ path }) => path.at(-1) === code.function);
      cause.cpuNanos = Math.max(0, Math.min(addedIn(beneath), code.added * EXCEPTION_NANOS));
      cause.nanos = cause.cpuNanos;
    }
  }

  /** Its own size is what a dearer mix of endpoints adds or, with no requests, the CPU that it takes. */
  private addTraffic(endpoints: string[]): void {
    const { judge } = this;
    const { traffic } = this.rises;
    if (!traffic) return;
    const cpuNanos =
      (judge.total('cpu', BASE) / judge.seconds[BASE]) * judge.seconds[QUERY] * (judge.trafficFactor - 1);
    const all = sum(judge.cells('latency', new Set(endpoints)).map(({ weight }) => weight));
    const mix = all - this.slowerNanos - judge.usualNanos(endpoints) * judge.requestsOf(QUERY, endpoints);
    this.causes.push(causeOf('traffic', traffic, judge.isCounted ? mix || 0 : cpuNanos, { cpuNanos }));
  }

  /** Pauses and the run queue share the time that requests gained and that no code holds. */
  private addStalls(queuedInCodeNanos: number): void {
    const { judge, rises } = this;
    const inCode = queuedInCodeNanos + sum(this.causes.map(({ kind, nanos }) => (kind === 'traffic' ? 0 : nanos)));
    const room = Math.max(0, this.slowerNanos - inCode, addedIn(judge.cells('runnable', this.selected)));
    const gcCpu = judge.cells('gc_cpu');
    const paused = judge.isCounted
      ? Math.max(this.pausedNanos(), Math.min(room, this.added('gc_pause')))
      : Math.max(this.added('gc_pause'), addedIn(gcCpu));
    const gc = rises.gc && causeOf('gc', rises.gc, paused, { code: rises.alloc[0], cpuNanos: this.added('gc_cpu') });
    // A collector that has no processor takes longer over the same work.
    const isGcStarved = rises.starved && !gc?.code && addedIn(gcCpu) < expectedIn(gcCpu);
    if (gc && !isGcStarved) this.absorbCpu(gc, ({ nanos }) => nanos <= 3 * Math.max(gc.nanos, gc.cpuNanos));
    if (!rises.starved) return;

    const starved = causeOf('starved', rises.starved, Math.min(room - (gc?.nanos ?? 0), this.queuedNanos()));
    if (gc && isGcStarved) fold(starved, gc);
    const hungry = largest(this.causes, 'cpuNanos');
    const usualCpu = (judge.total('cpu', BASE) / judge.seconds[BASE]) * judge.seconds[QUERY];
    // Under a limit, more CPU for each request is not more CPU in all.
    const expectedCpu = Math.min(usualCpu, expectedIn(allCells(judge, 'cpu')));
    const growth = hungry?.kind === 'traffic' ? HUNGRY_GROWTH / 3 : HUNGRY_GROWTH;
    if (hungry && hungry.cpuNanos >= growth * expectedCpu) fold(hungry, starved);
    else if (starved.nanos > 0) this.causes.push(starved);
  }

  /** Whether a lock's holder itself does more: as a cause of its own, or as work outside the selected requests. */
  private isSlowed(holder: CodeChange): boolean {
    if (this.causes.some(({ code }) => code && isSameCode(code, holder))) return true;
    const beneath = (['cpu', 'wait'] as const).flatMap((measure) =>
      allCells(this.judge, measure).filter(({ path }) => path.includes(holder.caller ?? holder.function ?? '')),
    );
    return !this.rises.starved && !this.rises.gc && addedIn(beneath) > expectedIn(beneath);
  }

  /** Without `wall`, the time that no sample covers holds the stalls too, which must not count twice. */
  private addUnseen(code: CodeChange): void {
    const stalls = this.causes.flatMap((cause) => [
      { ...cause, nanos: cause.nanos - sum(cause.effects.map(({ nanos }) => nanos)) },
      ...cause.effects,
    ]);
    const stalled = sum(stalls.map((one) => (isStall(one) ? one.nanos : 0)));
    const cause = causeOf('wait', code, code.added - stalled, { code });
    const owner = largest(
      this.causes.filter(
        (one) => one.kind === 'traffic' || (isStall(one) && one.nanos * MOST_AMPLIFIED_UNSEEN >= code.added),
      ),
    );
    if (owner) fold(owner, cause);
    else this.causes.push(cause);
  }

  /** A wait for a lock, a pool or another thread is a cause only if nothing else made that slow. */
  private addQueue(code: CodeChange): void {
    const isLock = code.measure === 'lock';
    const holders = isLock ? this.rises.holders.filter((one) => one.function) : [];
    const holder = holders.find((one) => isSameCode(one, code)) ?? holders[0];
    const [stack] = risesBy(holder?.cells ?? [], ({ path }) => path);
    const named = { code, holder: stack?.key.at(-1), holderCaller: stack?.key.at(-2) };
    const cause = causeOf(isLock ? 'lock' : 'wait', code, code.added, named);

    const usual = expectedIn(this.judge.cells('latency', this.selected)) || Number.POSITIVE_INFINITY;
    const feeding = this.causes.filter(
      ({ nanos, change }) =>
        isInSameJvms(change, code) && nanos >= Math.min(code.added / MOST_AMPLIFIED, OVERFLOWING_SHARE * usual),
    );
    const isDirect = ({ kind, change }: Cause): boolean =>
      (kind === 'cpu' || change.measure === 'wait') &&
      (!this.judge.isCounted || change.endpoints.some((endpoint) => code.endpoints.includes(endpoint)));
    const direct = isLock ? undefined : largest(feeding.filter(isDirect));
    const general = largest(feeding.filter(isStall)) ?? this.causes.find(({ kind }) => kind === 'traffic');
    const owner = direct ?? (holder && this.isSlowed(holder) ? undefined : general);
    // The thread that waits for a result and the one that works on it spend the same time.
    if (direct && code.measure === 'handoff' && this.judge.isCounted) direct.nanos = Math.max(direct.nanos, code.added);
    else if (owner) fold(owner, cause);
    else if (holder) this.absorb(cause, (step) => isHeldUpBy(code, holder, step));
    else this.causes.push(cause);
  }
}

/** `isSelected` says which endpoints the question is about. */
export function explain(ledger: Ledger, isSelected: (endpoint: string) => boolean = () => true): Explanation {
  const judge = new Judge(ledger);
  const endpoints = judge.isCounted ? [...judge.requests.keys()].filter(isSelected) : [];
  const reasoning = new Reasoning(judge, new Set(endpoints.filter((endpoint) => judge.isCompared(endpoint))));
  reasoning.run(endpoints);
  const isElsewhere = ({ nanos, change }: Cause): boolean =>
    nanos === 0 && change.endpoints.length > 0 && !change.endpoints.some(isSelected);
  const causes = reasoning.causes
    .filter((cause) => !isElsewhere(cause))
    .sort((a, b) =>
      judge.isCounted ? b.nanos - a.nanos || b.cpuNanos - a.cpuNanos : b.cpuNanos - a.cpuNanos || b.nanos - a.nanos,
    );
  return { judge, rises: reasoning.rises, endpoints, causes: causes.slice(0, MOST_CAUSES) };
}
