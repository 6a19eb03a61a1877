// All that an explanation is drawn from: what each JVM spent, where, in each window of two ranges.

/**
 * Times are nanoseconds. `runnable` to `wait` are the states of `wall`: `queue` is a wait for a pool or a condition,
 * `handoff` for another thread's result, and `wait` for I/O or a sleep. `unseen` is the time of requests that no sample
 * covers, where `wall` is off. `latency` is the summed duration of `requests`.
 */
export type Measure =
  | 'cpu'
  | 'gc_cpu'
  | 'runnable'
  | 'lock'
  | 'queue'
  | 'handoff'
  | 'wait'
  | 'unseen'
  | 'holder'
  | 'alloc'
  | 'exceptions'
  | 'requests'
  | 'latency'
  | 'gc_pause'
  | 'run_queue'
  | 'throttled';

export const BASE = 0;
export const QUERY = 1;
export type Side = typeof BASE | typeof QUERY;
/** The endpoint of work that is in no request. */
export const OUTSIDE = '';

/** One window of one JVM, in all its types. */
export interface Moment {
  side: Side;
  /** Its place among the ledger's JVMs. */
  jvm: number;
  /** Its stretch of its side's time, from 0. All JVMs share these. */
  block: number;
  startMs: number;
  seconds: number;
  /** How many moments it stands for, if only some were read. */
  scale: number;
}

export interface LedgerJvm {
  /** Its pod, or else its instance. */
  name: string;
  isPod: boolean;
  /** How many JVMs it stands for, if only some were read. */
  scale: number;
}

/** Where something was spent. */
export interface Site {
  endpoint: string;
  /** The service's own functions on the stack, outermost first, each once. */
  path: readonly string[];
  /** What the last of them called or, with no own code, what ran. For exceptions, their class. Empty if nothing. */
  call: string;
}

/** The entries of one measure. */
export class Column {
  readonly sites: Site[] = [];
  /** By site, for each side. */
  readonly totals: [number[], number[]] = [[], []];
  readonly baseSamples: number[] = [];
  readonly entries = {
    sites: [] as number[],
    moments: [] as number[],
    weights: [] as number[],
    samples: [] as number[],
  };
  private readonly places = new Map<string, number>();

  /** Finds or adds a site. */
  placeOf(site: Site): number {
    const key = `${site.endpoint}\0${site.call}\0${site.path.join('\0')}`;
    let place = this.places.get(key);
    if (place === undefined) {
      place = this.sites.push(site) - 1;
      this.places.set(key, place);
      for (const list of [...this.totals, this.baseSamples]) list.push(0);
    }
    return place;
  }
}

export class Ledger {
  readonly moments: Moment[] = [];
  readonly jvms: LedgerJvm[] = [];
  private readonly columns = new Map<Measure, Column>();

  get bytes(): number {
    const columns = [...this.columns.values()];
    return columns.reduce((bytes, { sites, entries }) => bytes + 400 * sites.length + 40 * entries.sites.length, 0);
  }

  column(measure: Measure): Column {
    const column = this.columns.get(measure) ?? new Column();
    this.columns.set(measure, column);
    return column;
  }

  /** `samples` says how coarse the weight is. One that was measured, not sampled, has none. */
  addAt(column: Column, place: number, moment: number, weight: number, samples: number): void {
    const { side, scale } = this.moments[moment];
    const { entries } = column;
    entries.sites.push(place);
    entries.moments.push(moment);
    entries.weights.push(weight * scale);
    entries.samples.push(samples);
    column.totals[side][place] += weight * scale;
    if (side === BASE) column.baseSamples[place] += samples;
  }

  add(measure: Measure, site: Partial<Site>, moment: number, weight: number, samples = 0): void {
    const column = this.column(measure);
    this.addAt(column, column.placeOf({ endpoint: OUTSIDE, path: [], call: '', ...site }), moment, weight, samples);
  }

  /** Call it last, where `wall` is off: what is left of requests' time beside CPU and locks. */
  addUnseen(): void {
    const unseen = this.column('unseen');
    for (const measure of ['latency', 'cpu', 'lock'] as const) {
      const { sites, entries } = this.column(measure);
      const places = sites.map(({ endpoint }) => unseen.placeOf({ endpoint, path: [], call: '' }));
      for (const [entry, moment] of entries.moments.entries()) {
        if (sites[entries.sites[entry]].endpoint === OUTSIDE) continue;
        const weight = entries.weights[entry] / this.moments[moment].scale;
        this.addAt(unseen, places[entries.sites[entry]], moment, measure === 'latency' ? weight : -weight, 0);
      }
    }
  }
}
