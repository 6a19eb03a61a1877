import type { BenchOptions } from '../main.ts';
import { printTable, verdict } from '../report.ts';
import { simulate, type Variant } from './simulation.ts';

const WITH_TARGET: Variant[] = [
  { name: '10 against 10', spread: 0.1, jvms: [10, 10], traffic: 1 },
  { name: '10 against 10, doubled traffic', spread: 0.1, jvms: [10, 10], traffic: 2 },
];
const VARIANTS: Variant[] = [
  ...WITH_TARGET,
  { name: '10 against 10, 20% variation', spread: 0.2, jvms: [10, 10], traffic: 1 },
  { name: 'One canary against 40', spread: 0.1, jvms: [40, 1], traffic: 1 },
  { name: '3 against 3', spread: 0.1, jvms: [3, 3], traffic: 1 },
];

export async function run({ quick }: BenchOptions): Promise<void> {
  const trials = quick ? 50 : 1000;
  const percent = (count: number): string => `${((100 * count) / trials).toFixed(1)}%`;
  const rows = simulate(VARIANTS, trials).map(({ falseAlarms, foundFirst, extras, covered }, index) => [
    VARIANTS[index].name,
    ...[falseAlarms, foundFirst, extras, covered].map(percent),
    index < WITH_TARGET.length ? verdict(falseAlarms <= 0.05 * trials && foundFirst >= 0.9 * trials) : '',
  ]);
  const header = ['Equals: reported anything', 'Found, and first', 'Also reported another', 'Interval held the truth'];
  printTable([`JVMs, ${trials} trials`, ...header, 'At most 5%; at least 90%'], rows);
}
