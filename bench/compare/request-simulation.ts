import { randomLcg, randomNormal, randomPoisson } from 'd3-random';
import { CallTree, ROOT } from '../../profile/call-tree.ts';
import { ByRequest, type RequestComparison } from '../../profile/compare/by-request.ts';
import { isFinding } from '../../profile/compare/comparison.ts';
import { mapPair, OUTSIDE, type Pair, type Stint, Traffic } from '../../profile/compare/traffic.ts';
import { FrameTable } from '../../profile/frame-table.ts';
import { sum } from '../../profile/model.ts';

const ENDPOINTS = 14;
const OWN_FUNCTIONS = 15;
const SHARED_FUNCTIONS = 40;
const SECONDS = 600;
const BLOCKS = 8;
/** Of one JVM, at the base's traffic. */
const REQUESTS = 120_000;
const SAMPLES = 48_000;
const OUTSIDE_SAMPLES = 6000;
const SPREADS = { function: 0.1, speed: 0.05, traffic: 0.3, mix: 0.1 };

const table = new FrameTable();
const keyOf = (name: string): number => table.keyOf({ name, file: '', kind: 'java' });
const zipf = (count: number): number[] => {
  const shares = Array.from({ length: count }, (_, rank) => 1 / (rank + 1));
  return shares.map((share) => share / sum(shares));
};

/** A root, and the functions that it calls, with their shares of its cost. */
interface Work {
  name: string;
  root: number;
  leaves: [key: number, share: number][];
}

const leavesOf = (prefix: string, count: number, share: number): Work['leaves'] =>
  zipf(count).map((own, rank) => [keyOf(`${prefix}.f${rank}`), own * share]);

/** The dearest endpoint is the rarest. Half of each one's cost is in code that all share. */
const COST_SHARES = zipf(ENDPOINTS);
const REQUEST_SHARES = COST_SHARES.toReversed();
const HANDLERS = COST_SHARES.map(
  (_, index): Work => ({
    name: `GET /${index}`,
    root: keyOf(`shop.Handler${index}.get`),
    leaves: [...leavesOf(`shop.Part${index}`, OWN_FUNCTIONS, 0.5), ...leavesOf('shop.Shared', SHARED_FUNCTIONS, 0.5)],
  }),
);
const TIMER: Work = { name: OUTSIDE, root: keyOf('shop.Timer.run'), leaves: leavesOf('shop.Timer', 10, 1) };
const COLLECTOR: Work = { name: OUTSIDE, root: keyOf('gc.Worker.run'), leaves: leavesOf('gc.Worker', 10, 1) };
/** In the third endpoint, which has a tenth of the requests' cost, a shared function goes from 4% of it to 19%. */
const PLANTED = { endpoint: HANDLERS[2].name, key: keyOf('shop.Shared.f2'), growth: 5.5 };

export interface RequestVariant {
  jvms: Pair<number>;
  /** The query's requests of each endpoint, over the base's. */
  traffic(endpoint: number): number;
}

export const TRAFFICS = {
  same: (): number => 1,
  doubled: (): number => 2,
  shifted: (endpoint: number): number => [4, 0.25, 0.5, 3][endpoint % 4],
};

export interface RequestRates {
  /** Comparisons of equal code that reported anything. */
  falseAlarms: number;
  /** Comparisons with the regression that ranked it first and named its endpoint, and that reported anything else. */
  found: number;
  extras: number;
}

type Drawn = Stint & { stacks: { endpoint: string; root: number; key: number; samples: number }[] };

function sideDrawer(source: () => number) {
  const normal = randomNormal.source(source)();
  const poisson = (mean: number): number => randomPoisson.source(source)(mean)();
  const logNormal = (spread: number): number => Math.exp(spread * normal() - spread ** 2 / 2);
  const drawJvm = (jvm: number, blocks: number, traffic: RequestVariant['traffic'], growth: number): Drawn[] => {
    const speed = logNormal(SPREADS.speed);
    const quirks = table.frames.map(() => speed * logNormal(SPREADS.function));
    const level = logNormal(SPREADS.traffic) / blocks;
    return Array.from({ length: blocks }, () => {
      const stint: Drawn = { jvm, seconds: SECONDS / blocks, endpoints: new Map(), stacks: [] };
      const run = ({ name, root, leaves }: Work, mean: number, requests = 0): void => {
        const served = stint.endpoints.get(name) ?? { requests, weight: 0, samples: 0 };
        stint.endpoints.set(name, served);
        for (const [key, share] of leaves) {
          const planted = name === PLANTED.endpoint && key === PLANTED.key ? growth : 1;
          const samples = poisson(mean * share * quirks[key] * planted);
          stint.stacks.push({ endpoint: name, root, key, samples });
          served.weight += samples;
          served.samples += samples;
        }
      };
      const loads = HANDLERS.map((handler, index) => {
        const usual = REQUESTS * REQUEST_SHARES[index];
        const requests = poisson(usual * level * traffic(index) * logNormal(SPREADS.mix));
        run(handler, (SAMPLES * COST_SHARES[index] * requests) / usual, requests);
        return (COST_SHARES[index] * requests) / usual;
      });
      run(TIMER, OUTSIDE_SAMPLES / blocks);
      run(COLLECTOR, OUTSIDE_SAMPLES * sum(loads));
      return stint;
    });
  };
  return (jvms: number, blocks: number, traffic: RequestVariant['traffic'], growth = 1): Drawn[] =>
    Array.from({ length: jvms }, (_, jvm) => drawJvm(jvm, blocks, traffic, growth)).flat();
}

function compared(sides: Pair<Drawn[]>, method: 'jvms' | 'time-blocks'): RequestComparison {
  const comparison = new ByRequest(new Traffic(sides, method), { method });
  for (const [side, stints] of sides.entries()) {
    for (const stint of stints) {
      const trees = comparison.strata.all.map(({ weighing }) => {
        const tree = new CallTree();
        for (const { endpoint, root, key, samples } of stint.stacks) {
          const weight = samples * weighing(endpoint, side);
          if (weight > 0) tree.addSelf(tree.child(tree.child(ROOT, root), key), weight);
        }
        return tree;
      });
      comparison.strata.add(side, stint, trees);
    }
  }
  return comparison.finish(table) as RequestComparison;
}

/** Counts the errors of one variant, in independent trials. */
export function simulateRequests({ jvms, traffic }: RequestVariant, trials: number): RequestRates {
  const rates = { falseAlarms: 0, found: 0, extras: 0 };
  const draw = sideDrawer(randomLcg(0.3));
  const method = sum(jvms) >= 5 ? 'jvms' : 'time-blocks';
  const blocks = method === 'jvms' ? 1 : BLOCKS;
  for (let trial = 0; trial < trials; trial++) {
    const base = draw(jvms[0], blocks, TRAFFICS.same);
    const [same, slower] = mapPair([1, PLANTED.growth], (growth) =>
      compared([base, draw(jvms[1], blocks, traffic, growth)], method),
    );
    const [rowsOfSame, rows] = [same, slower].map(({ functions, culprits }) =>
      [...culprits, ...functions].filter(isFinding),
    );
    const [ofSame, endpoints] = [same, slower].map((own) =>
      own.endpoints.filter(({ cost }) => cost && isFinding(cost)),
    );
    const isTotalFound = same.total !== undefined && isFinding(same.total);
    rates.falseAlarms += Number(rowsOfSame.length + ofSame.length > 0 || isTotalFound);
    rates.found += Number(rows[0]?.key === PLANTED.key && rows[0].endpoint === PLANTED.endpoint);
    rates.extras += Number(
      rows.some(({ key }) => key !== PLANTED.key) || endpoints.some(({ name }) => name !== PLANTED.endpoint),
    );
  }
  return rates;
}
