import { MINUTE_MS } from '../../profile/time.ts';
import { packagePath } from '../../runtime/package.ts';
import { connect } from '../../store/database.ts';
import { migrate } from '../../store/migrate.ts';
import { during, ONSET, rollOut, runScenario, type Scenario, START_MS } from '../../test/compare/shifting-service.ts';
import { Postgres } from '../../test/support/postgres.ts';
import type { BenchOptions } from '../main.ts';
import { printTable } from '../report.ts';

const INCIDENT_MINUTES = 30;
const MINUTES = ONSET + INCIDENT_MINUTES + 15;

/** Each with what its finding must blame, or null if there must be none. */
const CASES: [title: string, Scenario, blamed: string | null][] = [
  ['Nothing happens', () => ({}), null],
  ['Traffic rises by 30%', during({ traffic: 1.3 }), null],
  ['Traffic rises to 2.5 times', during({ traffic: 2.5 }), null],
  ['Traffic climbs by 2% a minute', (minute) => ({ traffic: 1.02 ** Math.max(0, minute - ONSET + 10) }), null],
  ['Traffic falls to a third', during({ traffic: 1 / 3 }), null],
  ['All JVMs restart', rollOut({}), null],
  ['A spike of 8 minutes', during({ tax: 8, dependency: 8, errors: 500, throttled: 50 }, 8), null],
  ['A function does 3 times the work', during({ tax: 3 }, INCIDENT_MINUTES), 'shop.Tax.rate'],
  ['It does 6 times, as traffic doubles', during({ tax: 6, traffic: 2 }, INCIDENT_MINUTES), 'shop.Tax.rate'],
  ['A dependency takes 5 times as long', during({ dependency: 5 }, INCIDENT_MINUTES), 'shop.Stock.ask'],
  ['A storm of exceptions', during({ errors: 500 }, INCIDENT_MINUTES), 'shop.Price.parse'],
  ['Throttling', during({ throttled: 50 }, INCIDENT_MINUTES), 'throttled'],
  ['The heap in use triples', during({ heap: 3 }, INCIDENT_MINUTES), 'heap_after_gc'],
];

/** Runs the worker's own checks on simulated services in Postgres. `--steps` is the number of trials of each case. */
export async function run({ quick, steps = quick ? 1 : 50 }: BenchOptions): Promise<void> {
  const postgres = await Postgres.start();
  const rows = [];
  for (const [index, [title, scenario, blamed]] of CASES.entries()) {
    const sql = connect({ url: await postgres.createDatabase() }, 4);
    await migrate(sql, packagePath('migrations'));
    const [delays, counts] = [[] as number[], { wrong: 0, ended: 0 }];
    for (let trial = 0; trial < steps; trial++) {
      const findings = await runScenario(sql, `shop ${trial}`, 1000 * index + trial, MINUTES, scenario);
      const right = findings.find((one) => one.kind === 'shift' && (one.signal ?? one.culprit) === blamed);
      if (right) delays.push((right.foundMs - START_MS) / MINUTE_MS - ONSET);
      const endMs = START_MS + (ONSET + INCIDENT_MINUTES) * MINUTE_MS;
      counts.ended += Number((right?.endedMs ?? 0) > endMs);
      const wrong = findings.filter((one) => one !== right);
      counts.wrong += Number(wrong.length > 0);
      for (const { sentence } of wrong) console.error(`${title}: ${sentence}`);
    }
    await sql.end();
    const median = delays.sort((a, b) => a - b)[delays.length >> 1];
    const found = blamed ? [delays.length, median ? `${median} min` : '', counts.ended] : ['', '', ''];
    rows.push([title, counts.wrong, ...found].map(String));
  }
  printTable([`Of ${steps} trials`, 'Any other finding', 'Found', 'Median delay', 'Ended with it'], rows);
  await postgres.stop();
}
