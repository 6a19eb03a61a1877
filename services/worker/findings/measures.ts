// The profile types and signals of a service as series of minutes, each for one JVM and, unless it is a level, a second.
import { formatRate } from '../../../profile/compare/wording.ts';
import type { Threshold } from '../../../profile/findings/shifts.ts';
import { ENVIRONMENT_LABEL, labelValue } from '../../../profile/labels.ts';
import { OWN_TYPES, profileType } from '../../../profile/profile-types.ts';
import { SIGNALS, type SignalName } from '../../../profile/signals.ts';
import { MINUTE_MS, SECOND_MS, type TimeRange } from '../../../profile/time.ts';
import { type Group, listSeries, type Series } from '../../../store/catalog.ts';
import { readSignals } from '../../../store/selection/read-signals.ts';
import { select } from '../../../store/selection/selection.ts';
import type { Inspection } from './detector.ts';
import { matchersOf, queryFor } from './examine.ts';

const MAX_SERIES = 20_000;
const MB = 1 << 20;

export interface Measure {
  name: string;
  unit: string;
  isSignal: boolean;
  threshold: Threshold;
}

/** The least rise that is worth telling someone of: by name or, failing that, by unit. */
const LEAST_RISES: Record<string, number> = {
  nanoseconds: 0.1e9,
  bytes: 10 * MB,
  count: 10,
  gc_pause: 0.02e9,
  safepoint_time: 0.02e9,
  throttled: 0.05e9,
  run_queue: 0.2e9,
  safepoints: 2,
  gc_collections: 1,
  gc_old_collections: 1 / 60,
  live: 128 * MB,
  live_native: 128 * MB,
  heap_after_gc: 128 * MB,
  resident_memory: 256 * MB,
  code_cache: 32 * MB,
  threads: 50,
  loaded_classes: 2000,
};

function measure(name: string, unit: string, isSignal: boolean, isLevel: boolean): Measure {
  const follows = name === 'cpu' || name === 'alloc' ? 'linearly' : 'steeply';
  const rise = LEAST_RISES[name] ?? LEAST_RISES[unit];
  return { name, unit, isSignal, threshold: { ratio: isLevel ? 1.5 : 2, rise, follows, isLevel } };
}

/** Deadlocks are findings of their own, and the signals that are limits are settings. `cpu` comes first. */
export const MEASURES: Measure[] = [
  ...OWN_TYPES.filter(({ name, isHidden }) => !isHidden && name !== 'deadlock').map(({ name, unit = '', isSnapshot }) =>
    measure(name, unit, false, isSnapshot),
  ),
  ...SIGNALS.filter(({ name }) => !SIGNALS.some(({ limit }) => limit === name)).map(({ name, unit, kind }) =>
    measure(name, unit, true, kind === 'level'),
  ),
];

export function formatValue({ name, unit, isSignal, threshold }: Measure, value: number): string {
  if (isSignal && unit === 'nanoseconds') return `${Math.round(value / 1e6)} ms a second`;
  return formatRate(value, { type: name, unit, per: threshold.isLevel ? 'profile' : 'second' });
}

/** Some whole minutes of the JVMs of one environment. */
export class Stretch {
  readonly matchers: string[];
  readonly startsMs: number[];
  private signals?: ReturnType<typeof readSignals>;
  private readonly seriesByType = new Map<string, Promise<Series[]>>();

  constructor(
    private readonly inspection: Inspection,
    readonly env: string,
    readonly range: TimeRange,
  ) {
    this.matchers = matchersOf({ [ENVIRONMENT_LABEL]: env });
    this.startsMs = Array.from(
      { length: (range.toMs - range.fromMs) / MINUTE_MS },
      (_, i) => range.fromMs + i * MINUTE_MS,
    );
  }

  groupsOf(type: string): Group[] {
    return this.inspection.groups.filter(
      (group) =>
        group.type === type &&
        group.lastMs > this.range.fromMs &&
        labelValue(group.labels, ENVIRONMENT_LABEL) === this.env,
    );
  }

  /** For each minute, the JVMs that sampled a type. */
  async jvms(type: string): Promise<Series[][]> {
    const owner = profileType(type).isSparse ? 'cpu' : type;
    const listed =
      this.seriesByType.get(owner) ??
      listSeries(this.inspection.reader.sql, this.groupsOf(owner), this.range, MAX_SERIES);
    this.seriesByType.set(owner, listed);
    // With only a part of them, each would seem to do the work of several.
    const all = (await listed).length < MAX_SERIES ? await listed : [];
    return this.startsMs.map((startMs) => all.filter(({ firstMs, lastMs }) => firstMs <= startMs && lastMs > startMs));
  }

  /** The weight of a type, or of the stacks that hold a function. It is NaN in a minute with no JVM. */
  async weights(type: string, focus?: string): Promise<number[]> {
    const selection = await select(this.inspection.reader, { ...this.selector(type), focus });
    const { buckets } = await selection.series({ points: this.startsMs.length });
    const weights = buckets.stepMs === MINUTE_MS ? buckets.valuesOf(['']) : [];
    const seconds = profileType(type).isSnapshot ? 1 : MINUTE_MS / SECOND_MS;
    return (await this.jvms(type)).map(({ length }, minute) => weights[minute] / (length || Number.NaN) / seconds);
  }

  /** It is NaN in a minute for which no JVM gives it. */
  async signal(name: SignalName, isLevel: boolean): Promise<number[]> {
    this.signals ??= readSignals(this.inspection.reader, this.selector('cpu'), { points: this.startsMs.length });
    const { all, stepMs } = await this.signals;
    return this.startsMs.map((_, minute) => {
      const figure = stepMs === MINUTE_MS ? all.steps[minute]?.get(name) : undefined;
      return figure ? figure.value / (isLevel ? 1 : figure.coveredMs / SECOND_MS) : Number.NaN;
    });
  }

  values({ name, isSignal, threshold }: Measure, focus?: string): Promise<number[]> {
    return isSignal ? this.signal(name as SignalName, Boolean(threshold.isLevel)) : this.weights(name, focus);
  }

  selector(type: string, { fromMs, toMs } = this.range): { query: string; from: string; to: string } {
    return { query: queryFor(this.inspection, type, this.matchers), from: String(fromMs), to: String(toMs) };
  }
}
