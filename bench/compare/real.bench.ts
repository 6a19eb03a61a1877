import { randomLcg } from 'd3-random';
import { floorTo, HOUR_MS, MINUTE_MS } from '../../profile/time.ts';
import type { DiffAnswer } from '../../services/query/api/diff-schema.ts';
import { connect } from '../../store/database.ts';
import { WindowWriter } from '../../store/write/window-writer.ts';
import { Postgres } from '../../test/support/postgres.ts';
import { startServer } from '../../test/support/server.ts';
import type { BenchOptions } from '../main.ts';
import { progress } from '../measures.ts';
import { printTable, verdict } from '../report.ts';
import { PLANTED, reported, USUAL_ROUNDS } from './real-jvms.ts';
import { RECORDINGS, recordedSpools, replayed } from './recorded-jvms.ts';

const DRAWS = 25;
const SHAPES = [
  [1, 1],
  [3, 3],
  [5, 5],
  [15, 1],
];
/** Both get the same windows. Only the second has the label `version`, without which there is no history. */
const SERVICES = ['bare', 'versioned'];
const START_MS = floorTo(Date.now(), HOUR_MS) - 2 * HOUR_MS;

type Sides = [base: number[], query: number[]];
type Compare = (sides: Sides) => Promise<DiffAnswer>;

async function countErrors(compare: Compare, equals: Sides[], planted: Sides[]): Promise<number[]> {
  let [alarms, named, extras] = [0, 0, 0];
  for (const sides of [...equals, ...planted]) {
    const names = reported(await compare(sides));
    const isEqual = equals.includes(sides);
    const wrong = names.filter((name) => isEqual || name !== PLANTED);
    if (wrong.length > 0) progress(`${sides[1]} against ${sides[0]}: ${wrong.join(', ')}`);
    if (isEqual) alarms += Number(wrong.length > 0);
    else [named, extras] = [named + Number(names[0] === PLANTED), extras + Number(wrong.length > 0)];
  }
  return [alarms, named, extras];
}

/** Records `--jvms` JVMs for `--seconds` of CPU each, unless the cache has them, and compares JVMs drawn from those. */
export async function run({ quick, jvms = quick ? 12 : 60, seconds = quick ? 2 : 8 }: BenchOptions): Promise<void> {
  // Every fourth JVM is the slower one, so that both kinds meet the same moods of the machine.
  const pods = Array.from({ length: jvms }, (_, pod) => pod);
  const slower = pods.filter((pod) => pod % 4 === 3);
  const usual = pods.filter((pod) => !slower.includes(pod));
  progress(`recording into ${RECORDINGS}`);
  const spools = await recordedSpools(
    pods.map((pod) => USUAL_ROUNDS * (slower.includes(pod) ? 2 : 1)),
    seconds,
  );
  const postgres = await Postgres.start();
  const databaseUrl = await postgres.createDatabase();
  const server = await startServer({ role: 'query', databaseUrl });
  const sql = connect({ url: databaseUrl }, 2);
  const writer = new WindowWriter(sql, { series: 1e6, stacks: 1e6, functions: 1e6 }, 1 << 24);
  for (const service of SERVICES) {
    for (const pod of pods) {
      // The slower release is not part of the history: each of its JVMs has a version of its own.
      const version = slower.includes(pod) ? `2.${pod}` : '1';
      const labels = { instance: `jvm-${pod}`, pod: String(pod), ...(service === 'versioned' && { version }) };
      await writer.write(service, replayed(spools[pod], labels, START_MS + pod * MINUTE_MS));
    }
  }
  const comparing =
    (service: string): Compare =>
    (sides) => {
      const [base, query] = sides.map((side) => `cpu{service_name="${service}",pod=~"${side.join('|')}"}`);
      return server.get<DiffAnswer>('diff', { query, base, from: START_MS, to: START_MS + 2 * HOUR_MS });
    };

  const all = await comparing('bare')([usual, slower]);
  const { baseShare = 0, share = 0 } = all.functions.find(({ name }) => name === PLANTED) ?? {};
  const samples = Math.round(all.base.samples / usual.length);
  console.log(
    `${usual.length} equal JVMs and ${slower.length} slower ones, with ${samples} samples each after warm-up.`,
  );
  console.log(`${PLANTED} goes from ${(100 * baseShare).toFixed(1)}% to ${(100 * share).toFixed(1)}%.\n`);

  const random = randomLcg(0.7);
  const shuffled = (list: number[]): number[] =>
    list
      .map((pod) => [random(), pod])
      .sort((a, b) => a[0] - b[0])
      .map(([, pod]) => pod);
  const rows: (string | number)[][] = [];
  for (const [bases, queries] of SHAPES.filter(([a, b]) => a + b <= usual.length && b <= slower.length)) {
    const draws = Array.from({ length: DRAWS }, () => shuffled(usual));
    const equals = draws.map((drawn): Sides => [drawn.slice(0, bases), drawn.slice(-queries)]);
    const planted = equals.map(([base]): Sides => [base, shuffled(slower).slice(0, queries)]);
    for (const service of bases + queries <= 10 ? SERVICES : ['bare']) {
      const [alarms, named, extras] = await countErrors(comparing(service), equals, planted);
      const hasHistory = service === 'versioned';
      const target = hasHistory && bases === 1 ? verdict(named >= 20 && alarms <= 1) : '';
      rows.push([`${queries} against ${bases}`, hasHistory ? 'Yes' : 'No', alarms, named, extras, target]);
    }
  }
  const columns = ['Equals: reported anything', 'Planted: named first', 'Also reported another'];
  printTable([`JVMs, in ${DRAWS} draws`, 'History', ...columns, 'Target'], rows);
  await Promise.all([server.stop(), sql.end()]);
  await postgres.stop();
}
