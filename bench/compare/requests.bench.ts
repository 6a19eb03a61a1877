import type { Pair } from '../../profile/compare/traffic.ts';
import type { BenchOptions } from '../main.ts';
import { printTable } from '../report.ts';
import { simulateRequests, TRAFFICS } from './request-simulation.ts';

const VARIANTS: [jvms: Pair<number>, traffic: keyof typeof TRAFFICS][] = [
  [[10, 10], 'doubled'],
  [[10, 10], 'shifted'],
  [[20, 1], 'shifted'],
  [[3, 3], 'shifted'],
  [[1, 1], 'shifted'],
];

/** The error rates of comparisons by request. They do not depend on the machine. */
export async function run({ quick }: BenchOptions): Promise<void> {
  const trials = quick ? 10 : 200;
  const rows = VARIANTS.map(([jvms, traffic]) => {
    const { falseAlarms, found, extras } = simulateRequests({ jvms, traffic: TRAFFICS[traffic] }, trials);
    const percents = [falseAlarms, found, extras].map((count) => `${((100 * count) / trials).toFixed(1)}%`);
    return [`${jvms[1]} against ${jvms[0]}`, traffic, ...percents];
  });
  const header = [
    'Traffic',
    'Equal code: reported anything',
    'Found first, with its endpoint',
    'Also reported another',
  ];
  printTable([`JVMs, ${trials} trials`, ...header], rows);
}
