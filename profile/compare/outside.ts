// Work outside requests may be steady, as a timer's is, or follow traffic, as the collector's does.
import { CallTree } from '../call-tree.ts';
import type { FrameTable } from '../frame-table.ts';
import { sum } from '../model.ts';
import { type CompareOptions, compare, judgeFunctions } from './compare.ts';
import { type Change, isFinding } from './comparison.ts';
import type { Strata } from './strata.ts';
import { mapPair, type Pair, type Traffic } from './traffic.ts';

/** An endpoint with this share of the requests or of their weight may drive work outside them. */
const NOTABLE_SHARE = 0.1;

export interface OutsideOptions extends Omit<CompareOptions, 'isTimed' | 'mixShift'> {
  /** Threads that wait for work are in the weight, so work outside requests falls as theirs rises. */
  holdsIdleTime?: boolean;
}

/** The least and the most by which traffic may have multiplied such a cost. */
function trafficRange(traffic: Traffic, seemingRatio: number, holdsIdleTime?: boolean): Pair<number> {
  const all = [...traffic.endpoints.values()];
  const [requests, weight] = (['requests', 'weight'] as const).map((field) => sum(all.map(([base]) => base[field])));
  const notable = [...traffic.compared].filter((name) => {
    const [base] = traffic.of(name);
    return Math.max(base.requests / requests, base.weight / (weight || 1)) >= NOTABLE_SHARE;
  });
  const ofRequests = (isWanted: (name: string) => boolean): number =>
    traffic.ratioOf((served, name) => mapPair(served, (own) => (isWanted(name) ? own.requests : 0)));
  const ratios = [1, seemingRatio, traffic.loadRatio(), ofRequests(() => true)];
  for (const wanted of notable) ratios.push(ofRequests((name) => name === wanted));
  if (holdsIdleTime) {
    ratios.push(traffic.ratioOf((served) => mapPair(served, (own) => own.weight)));
    ratios.push(...ratios.map((ratio) => 1 / ratio));
  }
  return [Math.min(...ratios), Math.max(...ratios)];
}

/** Only the part of a change that no reading of the traffic explains counts. `scale` is that of a plain comparison. */
export function judgeOutside(
  traffic: Traffic,
  { outside, whole }: Strata,
  table: FrameTable,
  options: OutsideOptions,
): { selves: Change[]; culprits: Change[]; scale: number } {
  // Work that nobody counts, such as a consumer's, has a traffic of its own, which only its functions show.
  const [base, query] = mapPair(whole.tallies, (observed, side) => ({
    observed,
    tree: new CallTree(),
    loads: [{ weight: observed.weight, exposure: traffic.seconds[side] }],
  }));
  const { total, scale } = compare(base, query, table, { method: 'none', isTimed: true });

  outside.restate(whole.weight(0));
  const [low, high] = mapPair(trafficRange(traffic, (total?.ratio ?? 1) * scale, options.holdsIdleTime), (factor) =>
    judgeFunctions(outside.evidence(table.frames.length, traffic.jvmVariance(), factor), table, options),
  );
  const selves = high.selves.map((rise, key): Change => {
    const fall = low.selves[key];
    if (rise.change > 0) return rise;
    if (fall.change < 0) return fall;
    const interval = { low: Math.min(0, fall.low ?? 0), high: Math.max(0, rise.high ?? 0) };
    return { key, verdict: 'noise', baseShare: rise.baseShare, share: rise.share, change: 0, ...interval };
  });
  const culprits = [
    ...high.culprits.filter(({ verdict }) => verdict === 'more'),
    ...low.culprits.filter(({ verdict }) => verdict === 'less'),
  ];
  return { selves, culprits, scale };
}

/** A function's change within requests and outside them, added up. Work that only crossed that border is no finding. */
export function joined(inside: Change, outside: Change): Change {
  const change = inside.change + outside.change;
  const [below, above] = (['low', 'high'] as const).map((end) =>
    Math.hypot((inside[end] ?? 0) - inside.change, (outside[end] ?? 0) - outside.change),
  );
  const parts = [inside, outside].sort((a, b) => Math.abs(b.change) - Math.abs(a.change));
  const found = parts.find((part) => isFinding(part) && change / part.change >= 1 / 2);
  const { key, verdict, caveat, pValue } = found ?? parts[0];
  const kept = found || !isFinding(parts[0]) ? verdict : 'noise';
  return {
    key,
    verdict: kept,
    caveat,
    pValue,
    baseShare: 0,
    share: 0,
    change,
    low: change - below,
    high: change + above,
  };
}
