// Whether there is more work to do: from counted requests, or else from all code doing more alike.
import { groupBy } from '../lists.ts';
import { sum } from '../model.ts';
import { BASE, QUERY } from './ledger.ts';
import { addedIn, type Cell, type Change, type Judge } from './site-judge.ts';

const GROWTH = 1.25;
/** One endpoint's requests come less evenly than all, and must grow by more: this much, and by a share of all. */
const ENDPOINT_GROWTH = 1.5;
const ENDPOINT_SHARE = 0.05;
const MOST_ENDPOINTS_TRIED = 3;
/** Clients that wait for each answer send more when answers get faster. That leaves no more requests under way. */
const BUSIER = 1.1;
/** In the base, for a function's ratio to say anything. */
const WITNESS_SAMPLES = 8;

function countedTraffic(judge: Judge): Change | undefined {
  const { seconds, ledger } = judge;
  const usualRate = judge.requestsOf(BASE) / seconds[BASE];
  judge.trafficFactor = Math.max(1, judge.requestsOf(QUERY) / seconds[QUERY] / usualRate);
  const latency = ledger.column('latency');
  const rows = ledger.column('requests').sites.map(({ endpoint }, place) => {
    const [before, after] = ([BASE, QUERY] as const).map((side) => judge.requestsOf(side, [endpoint]) / seconds[side]);
    const at = latency.sites.findIndex((site) => site.endpoint === endpoint);
    const busy = latency.totals.map((totals, side) => (totals[at] ?? 0) / seconds[side]);
    return { endpoint, place, added: after - before, busy };
  });
  const test = (some: typeof rows, growth: number, least: number): Change | undefined => {
    const [before, after] = [BASE, QUERY].map((side) => sum(some.map(({ busy }) => busy[side])));
    return after >= BUSIER * before ? judge.testRate('requests', some, { growth, least }) : undefined;
  };
  const all = test(rows, GROWTH, (GROWTH - 1) * usualRate);
  const allAdded = sum(rows.map(({ added }) => added));
  const likeliest = rows.toSorted((a, b) => b.busy[QUERY] - b.busy[BASE] - (a.busy[QUERY] - a.busy[BASE]));
  for (const row of rows.length > 1 ? likeliest.slice(0, MOST_ENDPOINTS_TRIED) : []) {
    if (all && row.added < 0.8 * allAdded) continue;
    // A rare endpoint matters too, if its requests are long.
    const isLong =
      row.busy[QUERY] - row.busy[BASE] >= (2 * ENDPOINT_SHARE * judge.total('latency', BASE)) / seconds[BASE];
    const one = test([row], ENDPOINT_GROWTH, isLong ? row.added / 4 : ENDPOINT_SHARE * usualRate);
    if (one) return { ...one, endpoints: [row.endpoint] };
  }
  return all;
}

/** The ratio of each function that is well sampled, in CPU or in allocation. */
function witnessRatios(judge: Judge, keyOf: (cell: Cell) => string | undefined): number[] {
  const best = new Map<string | undefined, { samples: number; ratio: number }>();
  for (const measure of ['cpu', 'alloc'] as const) {
    const { baseSamples } = judge.ledger.column(measure);
    const own = judge.cells(measure).filter(({ path }) => path.length > 0);
    for (const [key, cells] of groupBy(own, keyOf)) {
      const samples = sum(cells.map(({ place }) => baseSamples[place]));
      const ratio = 1 + addedIn(cells) / sum(cells.map(({ expected }) => expected));
      if (samples >= (best.get(key)?.samples ?? WITNESS_SAMPLES)) best.set(key, { samples, ratio });
    }
  }
  return Array.from(best.values(), ({ ratio }) => ratio).sort((a, b) => a - b);
}

function inferredTraffic(judge: Judge): Change | undefined {
  const cpu = judge.cells('cpu');
  const usual = sum(cpu.map(({ expected }) => expected));
  const relief = -addedIn(judge.cells('run_queue'));
  // Threads that always want a processor run more when they wait less for one.
  if (usual > 0 && addedIn(cpu) > 0 && relief >= addedIn(cpu) / 2 && usual + relief >= 0.8e9 * judge.seconds[QUERY]) {
    judge.trafficFactor = 1 + addedIn(cpu) / usual;
    return undefined;
  }
  let ratios = witnessRatios(judge, ({ path }) => path.at(-1));
  if (ratios.length < 2) ratios = witnessRatios(judge, ({ path, call }) => `${path.at(-1)} ${call}`);
  const median = ratios[(ratios.length - 1) >> 1];
  if (ratios.length < 2 || median < GROWTH) return undefined;
  judge.trafficFactor = ratios[ratios.length >> 1];
  const test = (measure: 'cpu' | 'alloc'): Change | undefined => {
    const least = ((GROWTH - 1) * judge.total(measure, BASE)) / judge.seconds[BASE];
    return judge.testRate(measure, judge.cells(measure), { growth: GROWTH, least });
  };
  return test('cpu') ?? test('alloc');
}

/** Its rates are for each second, and it has an endpoint if the rise is that one's. Also sets `trafficFactor`. */
export function findTraffic(judge: Judge): Change | undefined {
  return judge.isCounted ? countedTraffic(judge) : inferredTraffic(judge);
}
