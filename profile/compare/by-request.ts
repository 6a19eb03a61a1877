import type { FrameTable } from '../frame-table.ts';
import { sum } from '../model.ts';
import { type Comparison, FALSE_RATE, judgeFunctions, ranked, regressionOf } from './compare.ts';
import { type Change, isFinding, LEAST_CHANGE, type Load } from './comparison.ts';
import { jitFunctions } from './jit.ts';
import type { TotalChange } from './load.ts';
import { joined, judgeOutside, type OutsideOptions } from './outside.ts';
import { type Part, Strata } from './strata.ts';
import type { Column } from './tally.ts';
import { costChange, mapPair, type Pair, type Traffic } from './traffic.ts';

/** Endpoints whose functions are judged one by one. The others' are judged together. */
const DETAILED_ENDPOINTS = 10;
/** A finding names the endpoint that holds this much of it. */
const MOST_OF_CHANGE = 2 / 3;

export interface EndpointChange {
  name: string;
  requests: Pair<number>;
  weights: Pair<number>;
  /** Of the cost of one request. Absent unless both sides served it, and have samples of it. */
  cost?: TotalChange;
  /** What that adds at the base's traffic, as a share of the base's total. */
  change: number;
  /** The key of the function where its largest rise starts. */
  culprit?: number;
}

export interface RequestComparison extends Comparison {
  /** Findings first, each part largest first. */
  endpoints: EndpointChange[];
  /** The compared endpoints' share of the base's total. `total` is of those. */
  insideShare: number;
  /** The weight of one of their requests, at the base's mix. */
  perRequest: Pair<number>;
  /** Each side's share that is in endpoints which the other did not serve. */
  uncomparedShares: Pair<number>;
}

export interface RequestOptions extends OutsideOptions {
  /** A narrowing leaves out some stacks, so only what was read of an endpoint tells its weight. */
  isFiltered?: boolean;
}

type Judged = ReturnType<typeof judgeFunctions>;

function rescaled({ selves, culprits }: Judged, factor: number, endpoint?: string): Judged {
  const scaled = (row: Change): Change => ({
    ...row,
    change: row.change * factor,
    low: (row.low ?? 0) * factor,
    high: (row.high ?? 0) * factor,
    endpoint,
  });
  return { selves: selves.map(scaled), culprits: culprits.map(scaled) };
}

const bySize = (a: { change: number }, b: { change: number }): number => Math.abs(b.change) - Math.abs(a.change);

/** Compares what a request costs, endpoint by endpoint. Read each stint into `strata`, and then call `finish`. */
export class ByRequest {
  readonly strata: Strata;
  private readonly loadRatio: number;
  private readonly falseRate: number;

  constructor(
    readonly traffic: Traffic,
    private readonly options: RequestOptions,
  ) {
    this.loadRatio = traffic.loadRatio();
    this.falseRate = options.falseRate ?? FALSE_RATE;
    const ranks = [...traffic.compared].map((name) => ({
      name,
      stake: traffic.stakeOf(name),
      rose: Number(this.costOf(name)?.verdict === 'more'),
    }));
    const first = ranks.filter(({ stake }) => stake > 0).sort((a, b) => b.rose - a.rose || b.stake - a.stake);
    this.strata = new Strata(
      traffic,
      first.slice(0, DETAILED_ENDPOINTS).map(({ name }) => name),
    );
  }

  /** Nothing, if what was read has no weight in the base or none in compared requests. */
  finish(table: FrameTable): RequestComparison | undefined {
    const { traffic, strata, falseRate } = this;
    const { whole, pooled, byEndpoint, uncompared } = strata;
    const baseTotal = whole.weight(0);
    const perRequest = mapPair(pooled.loads, (_, side) => pooled.weight(side) / pooled.exposureOf(side));
    const unit = Math.max(...perRequest) * pooled.exposureOf(0);
    if (!(baseTotal > 0 && whole.weight(1) > 0 && unit > 0)) return undefined;

    const endpoints = this.endpointChanges(baseTotal);
    const judged = (part: Part, names: string[], rate: number, endpoint?: string): Judged => {
      part.restate(unit);
      const evidence = part.evidence(table.frames.length, traffic.sharedVariance(names, this.loadRatio));
      return rescaled(
        judgeFunctions(evidence, table, { ...this.options, falseRate: rate }),
        unit / baseTotal,
        endpoint,
      );
    };
    const inside = judged(pooled, [...traffic.compared], falseRate / 2);
    const ofEndpoints = endpoints.flatMap((row) => {
      const part = byEndpoint.get(row.name);
      if (!part) return [];
      // Once its total is found to have changed, looking for where is no further chance of a false alarm.
      const rate = row.cost && isFinding(row.cost) ? falseRate : falseRate / 4 / byEndpoint.size;
      const own = judged(part, [row.name], rate, row.name);
      const rises = [own.culprits, own.selves.filter(isFinding).sort(bySize)].flat();
      row.culprit = rises.find(({ verdict }) => verdict === 'more')?.key;
      return own;
    });
    const outside = judgeOutside(traffic, strata, table, { ...this.options, falseRate: falseRate / 4 });

    const named = (row: Change, column: Column): Change => ({
      ...row,
      baseShare: whole.tallies[0].share(column, row.key),
      share: whole.tallies[1].share(column, row.key),
      endpoint: isFinding(row) ? (row.endpoint ?? this.endpointOf(row, column, unit / baseTotal)) : undefined,
    });
    const isUncompared = (key: number): boolean =>
      whole.tallies.some(
        (tally, side) =>
          uncompared.tallies[side].share('self', key) * uncompared.weight(side) >
          Math.max(LEAST_CHANGE, tally.share('self', key) / 2) * tally.weight,
      );
    const selves = inside.selves.map((row, key) => {
      const both = joined(row, outside.selves[key]);
      if (isFinding(both)) return named(both, 'self');
      const [inOne] = ofEndpoints.flatMap((own) => (isFinding(own.selves[key]) ? own.selves[key] : [])).sort(bySize);
      return named(inOne ?? (isUncompared(key) ? { ...both, verdict: 'unknown', caveat: 'mix' } : both), 'self');
    });
    const culprits = this.culpritsOf(
      inside.culprits.map((row) => named(row, 'total')),
      ofEndpoints.flatMap((own) => own.culprits.map((row) => named(row, 'total'))),
      outside.culprits.map((row) => ({ ...named(row, 'total'), endpoint: undefined })),
    );

    const shared = traffic.sharedVariance([...traffic.compared], this.loadRatio);
    const total = costChange(pooled.loads, pooled.samples(), shared, falseRate / 2);
    const insideShare = pooled.weight(0) / baseTotal;
    const ratio = 1 + (perRequest[1] * pooled.exposureOf(0) - pooled.weight(0)) / baseTotal;
    const regression = regressionOf(
      selves,
      culprits,
      { variance: 0, verdict: total?.verdict ?? 'noise', ratio },
      1 / ratio,
      jitFunctions([strata.outside.tree(0), strata.outside.tree(1)], table),
    );
    for (const { cost, change } of endpoints) {
      if (cost?.verdict === 'more') regression.confirmed = Math.max(regression.confirmed, change);
    }
    // Idle threads would hide any rise in a request.
    for (const field of this.options.holdsIdleTime && insideShare > 0
      ? (['confirmed', 'unconfirmed', 'possible'] as const)
      : [])
      regression[field] /= insideShare;
    const uncomparedShares = mapPair(whole.loads, (_, side) => uncompared.weight(side) / whole.weight(side));
    const functions = ranked(selves);
    return {
      functions,
      culprits,
      scale: outside.scale,
      total,
      regression,
      endpoints,
      insideShare,
      perRequest,
      uncomparedShares,
    };
  }

  private costOf(name: string, part?: Part): TotalChange | undefined {
    const { traffic } = this;
    const loadsOf = (side: number): Load[] =>
      traffic.stints[side].flatMap(({ endpoints }) => {
        const served = endpoints.get(name);
        return served ? { weight: served.weight, exposure: served.requests } : [];
      });
    return costChange(
      part?.loads ?? [loadsOf(0), loadsOf(1)],
      part?.samples() ?? mapPair(traffic.of(name), ({ samples }) => samples),
      traffic.sharedVariance([name], this.loadRatio),
      this.falseRate / 2 / traffic.compared.size,
    );
  }

  private endpointChanges(baseTotal: number): EndpointChange[] {
    const rows = [...this.traffic.endpoints].flatMap(([name, served]): EndpointChange[] => {
      const part = this.strata.byEndpoint.get(name);
      if (!part && this.options.isFiltered) return [];
      const requests = mapPair(served, (own) => own.requests);
      const weights = mapPair(served, ({ weight }, side) => part?.weight(side) ?? weight);
      if (!this.traffic.compared.has(name)) return [{ name, requests, weights, change: 0 }];
      const change = ((weights[1] * requests[0]) / requests[1] - weights[0]) / baseTotal;
      return [{ name, requests, weights, change, cost: this.costOf(name, part) }];
    });
    const isFound = ({ cost }: EndpointChange): number => Number(cost !== undefined && isFinding(cost));
    return rows.sort((a, b) => isFound(b) - isFound(a) || bySize(a, b) || sum(b.weights) - sum(a.weights));
  }

  private endpointOf({ key, change }: Change, column: Column, unitShare: number): string | undefined {
    const holdsMost = ({ tallies: [base, query] }: Part): boolean =>
      ((query.share(column, key) - base.share(column, key)) * unitShare) / change >= MOST_OF_CHANGE;
    return [...this.strata.byEndpoint].find(([, part]) => holdsMost(part))?.[0];
  }

  /** An endpoint's own culprits stand for a change that lies in it alone. Each function is listed once. */
  private culpritsOf(pooled: Change[], ofEndpoints: Change[], outside: Change[]): Change[] {
    const isToldBetter = ({ endpoint, verdict }: Change): boolean =>
      ofEndpoints.some((own) => own.endpoint === endpoint && own.verdict === verdict);
    const all = [...pooled.filter((row) => !isToldBetter(row)), ...[...ofEndpoints, ...outside].sort(bySize)];
    return all
      .filter((row, index) => all.findIndex(({ key }) => key === row.key) === index)
      .sort((a, b) => Math.sign(b.change) - Math.sign(a.change) || bySize(a, b));
  }
}
