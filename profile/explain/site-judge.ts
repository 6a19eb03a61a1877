// Holds the sites of a ledger against their base: for each request where requests are counted, and else by the second.
import { groupBy } from '../lists.ts';
import { sum } from '../model.ts';
import { SECOND_MS } from '../time.ts';
import { BASE, type Ledger, type Measure, OUTSIDE, QUERY, type Side, type Site } from './ledger.ts';
import { type Bar, type Block, barForPart, findRise, type Rise } from './rise.ts';

/** Requests in the base from which an endpoint's cost is known. One with fewer is new traffic. */
const LEAST_REQUESTS = 5;
/** The endpoints of a rise are the fewest that hold this much of it. */
const HELD_SHARE = 0.9;
/** With fewer samples of a rise in each JVM, one that shows none may only have been missed. */
const TELLING_SAMPLES = 8;

/** A site, with its weight in the query and what the base would have had at the query's traffic. */
export interface Cell extends Site {
  place: number;
  expected: number;
  weight: number;
}

/** A rise beyond noise. */
export interface Change extends Rise {
  measure: Measure;
  /** In the whole query, beyond what was expected. */
  added: number;
  /** Those whose requests `before` and `after` are for. With none, they are for each second of one JVM. */
  endpoints: string[];
  /** The JVMs that show it, if that can be told. */
  jvms?: number[];
}

export const addedIn = (cells: Cell[]): number => sum(cells.map(({ weight, expected }) => weight - expected));

/** The values of `keyOf` whose cells rose, with those cells, largest rise first. */
export function risesBy<Key>(cells: Cell[], keyOf: (cell: Cell) => Key): { key: Key; cells: Cell[]; added: number }[] {
  return Array.from(groupBy(cells, keyOf), ([key, own]) => ({ key, cells: own, added: addedIn(own) }))
    .filter(({ added }) => added > 0)
    .sort((a, b) => b.added - a.added);
}

/** By moment. */
type Series = Record<'weights' | 'samples' | 'exposures', Float64Array>;

export class Judge {
  /** Of all JVMs together, for each side. */
  readonly seconds: [number, number] = [0, 0];
  readonly requests = new Map<string, [number, number]>();
  /** Whether costs are judged for each request. */
  readonly isCounted: boolean;
  /** How much more work outside requests is expected in each second of the query. Set it before any is judged. */
  trafficFactor = 1;

  constructor(readonly ledger: Ledger) {
    for (const { side, seconds, scale } of ledger.moments) this.seconds[side] += seconds * scale;
    const { sites, totals } = ledger.column('requests');
    for (const [place, { endpoint }] of sites.entries())
      this.requests.set(endpoint, [totals[BASE][place], totals[QUERY][place]]);
    this.isCounted = [...this.requests].some(([endpoint]) => this.isCompared(endpoint)) && this.hasQueryRequests();
  }

  isCompared(endpoint: string): boolean {
    return (this.requests.get(endpoint)?.[BASE] ?? 0) >= LEAST_REQUESTS;
  }

  requestsOf(side: Side, endpoints: Iterable<string> = this.requests.keys()): number {
    return sum(Array.from(endpoints, (endpoint) => this.requests.get(endpoint)?.[side] ?? 0));
  }

  total(measure: Measure, side: Side): number {
    return sum(this.ledger.column(measure).totals[side]);
  }

  /** Those in the requests of these endpoints or, with none given, those that are judged by the second. */
  cells(measure: Measure, endpoints?: Set<string>): Cell[] {
    const { sites, totals } = this.ledger.column(measure);
    const outsideRatio = (this.trafficFactor * this.seconds[QUERY]) / this.seconds[BASE];
    const cells: Cell[] = [];
    for (const [place, { endpoint, path, call }] of sites.entries()) {
      if (endpoints ? !endpoints.has(endpoint) : this.isCounted && endpoint !== OUTSIDE) continue;
      const [base, query] = this.requests.get(endpoint) ?? [];
      const expected = totals[BASE][place] * (endpoints && base ? (query ?? 0) / base : outsideRatio);
      cells.push({
        place,
        endpoint: endpoints ? endpoint : OUTSIDE,
        path,
        call,
        expected,
        weight: totals[QUERY][place],
      });
    }
    return cells;
  }

  /** The mean duration of these endpoints' requests in the base. */
  usualNanos(endpoints: string[]): number {
    const { sites, totals } = this.ledger.column('latency');
    const nanos = sum(totals[BASE].filter((_, place) => endpoints.includes(sites[place].endpoint)));
    return nanos / this.requestsOf(BASE, endpoints);
  }

  /** Tests cells together, in the endpoints that hold their rise. `barOf` is told those endpoints. */
  test(measure: Measure, cells: Cell[], barOf: (endpoints: string[]) => Bar): Change | undefined {
    const rises = risesBy(cells, ({ endpoint }) => endpoint);
    let rest = HELD_SHARE * sum(rises.map(({ added }) => added));
    const holding = rises.filter(({ added }) => {
      rest -= added;
      return rest + added > 0;
    });
    if (holding.length === 0 || addedIn(cells) <= 0) return undefined;
    const endpoints = holding.flatMap(({ key }) => (key === OUTSIDE ? [] : key));
    const series = this.seriesOf(
      measure,
      holding.flatMap((rise) => rise.cells),
    );
    if (endpoints.length > 0) this.exposeToRequests(series, measure, holding);
    else this.exposeToSeconds(series, this.trafficFactor);
    const found = this.testSeries(series, barOf(endpoints));
    return found && { ...found, measure, endpoints, added: addedIn(cells) };
  }

  /** Tests what some sites have in each second, whatever the traffic. */
  testRate(measure: Measure, places: { place: number }[], bar: Bar): Change | undefined {
    const series = this.seriesOf(measure, places);
    this.exposeToSeconds(series, 1);
    // Load that only moved between JVMs is no more traffic.
    const found = findRise(this.blocksOf(series, BASE), this.blocksOf(series, QUERY), bar);
    return found && { ...found, measure, endpoints: [], added: (found.after - found.before) * this.seconds[QUERY] };
  }

  /** Requests that hang are in samples, though none ends. */
  private hasQueryRequests(): boolean {
    const isWaiting = (measure: Measure): boolean => {
      const { sites, totals } = this.ledger.column(measure);
      return sites.some(({ endpoint }, place) => endpoint !== OUTSIDE && totals[QUERY][place] > 0);
    };
    return (['requests', 'cpu', 'lock', 'queue', 'handoff', 'wait'] as const).some(isWaiting);
  }

  private seriesOf(measure: Measure, places: { place: number }[]): Series {
    const { sites, entries } = this.ledger.column(measure);
    const isWanted = new Uint8Array(sites.length);
    for (const { place } of places) isWanted[place] = 1;
    const [weights, samples, exposures] = [0, 1, 2].map(() => new Float64Array(this.ledger.moments.length));
    for (let entry = 0; entry < entries.sites.length; entry++) {
      if (!isWanted[entries.sites[entry]]) continue;
      weights[entries.moments[entry]] += entries.weights[entry];
      samples[entries.moments[entry]] += entries.samples[entry];
    }
    return { weights, samples, exposures };
  }

  private exposeToSeconds({ exposures }: Series, factor: number): void {
    for (const [index, { side, seconds, scale }] of this.ledger.moments.entries())
      exposures[index] = seconds * scale * (side === QUERY ? factor : 1);
  }

  /** Each request is also brought to the endpoints' common cost, so that a change of their mix is no rise. */
  private exposeToRequests(series: Series, measure: Measure, endpoints: { key: string; cells: Cell[] }[]): void {
    const baseTotals = this.ledger.column(measure).totals[BASE];
    const weights = new Map(endpoints.map(({ key, cells }) => [key, sum(cells.map(({ place }) => baseTotals[place]))]));
    const common = sum([...weights.values()]) / this.requestsOf(BASE, weights.keys());
    const { sites, entries } = this.ledger.column('requests');
    const excesses = sites.map(({ endpoint }) => {
      const weight = weights.get(endpoint);
      return weight === undefined ? undefined : weight / this.requestsOf(BASE, [endpoint]) - common;
    });
    for (const [entry, moment] of entries.moments.entries()) {
      const excess = excesses[entries.sites[entry]];
      if (excess === undefined) continue;
      series.exposures[moment] += entries.weights[entry];
      series.weights[moment] -= excess * entries.weights[entry];
    }
  }

  private blocksOf({ weights, samples, exposures }: Series, side: Side, jvms?: Set<number>): Block[] {
    const blocks: Block[] = [];
    for (const [index, moment] of this.ledger.moments.entries()) {
      if (moment.side !== side || (jvms && !jvms.has(moment.jvm))) continue;
      blocks[moment.block] ??= { fromMs: moment.startMs, toMs: 0, weight: 0, exposure: 0, samples: 0 };
      const block = blocks[moment.block];
      block.fromMs = Math.min(block.fromMs, moment.startMs);
      block.toMs = Math.max(block.toMs, moment.startMs + moment.seconds * SECOND_MS);
      block.weight += weights[index];
      block.exposure += exposures[index];
      block.samples += samples[index];
    }
    return blocks.filter(Boolean);
  }

  /** The JVMs whose own rise is at least a third of that of the typical raised weight. */
  private raisedJvms({ weights, samples, exposures }: Series): { jvms: number[]; of: number; isTelling: boolean } {
    const sides = [BASE, QUERY].map(() => this.ledger.jvms.map(() => ({ weight: 0, exposure: 0, samples: 0 })));
    for (const [index, { side, jvm }] of this.ledger.moments.entries()) {
      sides[side][jvm].weight += weights[index];
      sides[side][jvm].exposure += exposures[index];
      sides[side][jvm].samples += samples[index];
    }
    const [base, query] = sides;
    const usual = sum(base.map(({ weight }) => weight)) / sum(base.map(({ exposure }) => exposure));
    const rises = query.flatMap(({ weight, exposure }, jvm) => {
      const before = base[jvm].exposure > 0 ? base[jvm].weight / base[jvm].exposure : usual;
      return exposure > 0 || weight > 0 ? { jvm, rise: Math.max(0, weight / (exposure || 1) - before) } : [];
    });
    const typical = sum(rises.map(({ rise }) => rise ** 2)) / sum(rises.map(({ rise }) => rise));
    const jvms = rises.flatMap(({ jvm, rise }) => (rise >= typical / 3 ? jvm : []));
    const seen = sum(jvms.map((jvm) => query[jvm].samples));
    return {
      jvms,
      of: rises.length,
      isTelling: jvms.length > 0 && (seen === 0 || seen >= TELLING_SAMPLES * jvms.length),
    };
  }

  /** A rise in a few JVMs is measured in those, against their own past if they have one. */
  private testSeries(series: Series, bar: Bar): (Rise & { jvms?: number[] }) | undefined {
    const base = this.blocksOf(series, BASE);
    const whole = findRise(base, this.blocksOf(series, QUERY), bar);
    const { jvms, of, isTelling } = this.raisedJvms(series);
    if (!isTelling) return whole;
    if (jvms.length === of || (!whole && jvms.length > of / 2)) return whole && { ...whole, jvms };
    const few = new Set(jvms);
    const own = this.blocksOf(series, BASE, few);
    const partBar = whole ? bar : barForPart(bar, of ** Math.min(3, jvms.length));
    const part = findRise(own.length >= base.length / 2 ? own : base, this.blocksOf(series, QUERY, few), partBar);
    return part ? { ...part, jvms } : whole;
  }
}
