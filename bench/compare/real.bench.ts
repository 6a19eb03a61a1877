import { randomLcg } from 'd3-random';
import { chunksOf } from '../../profile/lists.ts';
import { Postgres } from '../../test/support/postgres.ts';
import { type Server, startServer } from '../../test/support/server.ts';
import type { BenchOptions } from '../main.ts';
import { printTable } from '../report.ts';
import { comparePods, PLANTED, reported, runJvms, USUAL_ROUNDS } from './real-jvms.ts';

const SECONDS = 8;
const SHAPES = [
  [5, 5],
  [3, 3],
  [15, 1],
  [1, 1],
];
const DRAWS = 25;

type Pair = [base: number[], query: number[]];

async function countErrors(server: Server, equals: Pair[], planted: Pair[]): Promise<string[]> {
  const counts = { alarms: 0, named: 0, extras: 0, unjudged: 0 };
  for (const pair of [...equals, ...planted]) {
    const answer = await comparePods(server, ...pair);
    const names = reported(answer);
    const wrong = names.filter((name) => equals.includes(pair) || name !== PLANTED);
    if (wrong.length > 0) console.error(`${pair[1]} against ${pair[0]}: ${wrong.join(', ')}`);
    counts[equals.includes(pair) ? 'alarms' : 'extras'] += Number(wrong.length > 0);
    counts.named += Number(planted.includes(pair) && names[0] === PLANTED);
    counts.unjudged += Number(answer.method === 'none');
  }
  const { alarms, named, extras, unjudged } = counts;
  return [
    `${alarms} of ${equals.length}`,
    `${named} of ${planted.length}`,
    `${extras} of ${planted.length}`,
    String(unjudged),
  ];
}

export async function run({ quick }: BenchOptions): Promise<void> {
  const postgres = await Postgres.start();
  const server = await startServer({ databaseUrl: await postgres.createDatabase() });
  // Every third JVM is the slower one, so that both kinds meet the same moods of the machine.
  const pods = Array.from({ length: quick ? 9 : 45 }, (_, pod) => pod);
  const [slower, usual] = [pods.filter((pod) => pod % 3 === 2), pods.filter((pod) => pod % 3 !== 2)];
  await runJvms(
    server,
    pods.map((pod) => USUAL_ROUNDS * (slower.includes(pod) ? 2 : 1)),
    quick ? 3 : SECONDS,
  );

  const all = await comparePods(server, usual, slower);
  const { baseShare = 0, share = 0 } = all.functions.find(({ name }) => name === PLANTED) ?? {};
  const samples = Math.round(all.base.samples / usual.length);
  console.log(
    `${usual.length} equal JVMs and ${slower.length} slower ones, with ${samples} samples each after warm-up.`,
  );
  console.log(`${PLANTED} goes from ${(100 * baseShare).toFixed(1)}% to ${(100 * share).toFixed(1)}%.\n`);

  const threes = (list: number[]): number[][] => [...chunksOf(list, 3)];
  const apart = threes(slower).map((query, index) => ({ query, bases: threes(usual).slice(2 * index, 2 * index + 2) }));
  const rows = [
    [
      '3 against 3, no JVM used twice',
      ...(await countErrors(
        server,
        apart.map(({ bases }) => bases as Pair),
        apart.map(({ bases, query }) => [bases[0], query]),
      )),
    ],
  ];
  const random = randomLcg(0.7);
  const shuffled = (list: number[]): number[] =>
    list
      .map((pod) => [random(), pod])
      .sort((a, b) => a[0] - b[0])
      .map(([, pod]) => pod);
  for (const [bases, queries] of SHAPES.filter(([a, b]) => a + b <= usual.length)) {
    const draws = Array.from({ length: quick ? 3 : DRAWS }, () => shuffled(usual));
    const equals = draws.map((drawn): Pair => [drawn.slice(0, bases), drawn.slice(-queries)]);
    const planted = equals.map(([base]): Pair => [base, shuffled(slower).slice(0, queries)]);
    rows.push([`${queries} against ${bases}, drawn at random`, ...(await countErrors(server, equals, planted))]);
  }
  printTable(
    ['JVMs', 'Equals: reported anything', 'Planted: named first', 'Also reported another', 'Not judged'],
    rows,
  );
  await server.stop();
  await postgres.stop();
}
