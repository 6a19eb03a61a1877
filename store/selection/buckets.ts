import { sum } from '../../profile/model.ts';
import { DAY_MS, floorTo, HOUR_MS, MINUTE_MS, SECOND_MS, type TimeRange } from '../../profile/time.ts';

const STEPS_MS = [
  ...[10, 30].map((seconds) => seconds * SECOND_MS),
  ...[1, 2, 5, 10, 30].map((minutes) => minutes * MINUTE_MS),
  ...[1, 3, 6, 12].map((hours) => hours * HOUR_MS),
];

/** The shortest round step that is a multiple of `grainMs` and splits the range into about `points` buckets or fewer. */
export function stepFor({ fromMs, toMs }: TimeRange, points: number, grainMs: number): number {
  const leastMs = (toMs - fromMs) / points;
  return (
    STEPS_MS.find((stepMs) => stepMs >= leastMs && stepMs % grainMs === 0) ??
    Math.max(1, Math.ceil(leastMs / DAY_MS)) * DAY_MS
  );
}

interface Trend {
  total: number;
  values: number[];
}

/** Weight by name and bucket. Buckets start at multiples of the step, and are cut to the range. */
export class Buckets {
  readonly edgesMs: number[] = [];
  /** For snapshots: each bucket's own average. The weights here then only add up to that of the range. */
  levels?: Buckets;
  private readonly originMs: number;
  /** Sparse, since most JVMs live through few of a long range's buckets. */
  private readonly byName = new Map<string, Map<number, number>>();

  constructor(
    { fromMs, toMs }: TimeRange,
    readonly stepMs: number,
  ) {
    this.originMs = floorTo(fromMs, stepMs);
    for (let edgeMs = this.originMs; edgeMs < toMs; edgeMs += stepMs) this.edgesMs.push(Math.max(edgeMs, fromMs));
    this.edgesMs.push(toMs);
  }

  add(name: string, startMs: number, weight: number): void {
    if (weight === 0) return;
    const weights = this.byName.get(name) ?? new Map<number, number>();
    const bucket = Math.floor((startMs - this.originMs) / this.stepMs);
    this.byName.set(name, weights.set(bucket, (weights.get(bucket) ?? 0) + weight));
  }

  /** Moves weight that was added at `startMs` to the bucket before, if there is one. */
  moveBack(name: string, startMs: number, weight: number): void {
    if (startMs - this.stepMs < this.originMs) return;
    this.add(name, startMs, -weight);
    this.add(name, startMs - this.stepMs, weight);
  }

  /** The weights of these names together, for each bucket. */
  valuesOf(names: string[]): number[] {
    if (this.levels) return this.levels.valuesOf(names).map(Math.round);
    const values = this.edgesMs.slice(1).fill(0);
    for (const name of names) for (const [bucket, weight] of this.byName.get(name) ?? []) values[bucket] += weight;
    return values;
  }

  get total(): number {
    return sum(Array.from(this.byName.keys(), (name) => this.totalOf(name)));
  }

  totalOf(name: string): number {
    return Math.round(sum([...(this.byName.get(name)?.values() ?? [])]));
  }

  ranked(limit: number): { total: number; series: (Trend & { name: string })[]; other?: Trend & { count: number } } {
    const all = Array.from(this.byName.keys(), (name) => ({ name, total: this.totalOf(name) })).filter(
      ({ total }) => total > 0,
    );
    all.sort((a, b) => b.total - a.total || (a.name < b.name ? -1 : 1));
    const rest = all.slice(limit);
    const values = this.valuesOf(rest.map(({ name }) => name));
    return {
      total: sum(all.map(({ total }) => total)),
      series: all.slice(0, limit).map((series) => ({ ...series, values: this.valuesOf([series.name]) })),
      other: rest.length > 0 ? { count: rest.length, total: sum(rest.map(({ total }) => total)), values } : undefined,
    };
  }
}
