import { sum } from '../../profile/model.ts';
import { runCollecting, signalValues } from '../../test/native/signals.ts';
import { findJdk } from '../../test/support/jdks.ts';
import type { BenchOptions } from '../main.ts';
import { printTable, verdict } from '../report.ts';

const TOLERANCE = 0.05;

/** Takes `--seconds`, of each JVM. */
export async function run({ quick, seconds = quick ? 1 : 5 }: BenchOptions): Promise<void> {
  const rows: (string | number)[][] = [];
  for (const version of quick ? [25] : [17, 25]) {
    for (const collector of ['G1', 'Parallel', 'Z', 'Shenandoah']) {
      const measured = await runCollecting(await findJdk(version), collector, seconds * 1000, { agent: '' });
      const { loggedPauses, loggedPauseNanos, safepoints } = measured;
      const nanos = sum(signalValues(measured, 'gc_pause'));
      const error = nanos / loggedPauseNanos - 1;
      const others = new Set(safepoints.filter((name) => !name.startsWith(collector)));
      rows.push([
        version,
        collector,
        loggedPauses,
        (loggedPauseNanos / 1e6).toFixed(2),
        (nanos / 1e6).toFixed(2),
        `${(100 * error).toFixed(1)}%`,
        ((nanos - loggedPauseNanos) / loggedPauses / 1e3).toFixed(1),
        verdict(Math.abs(error) <= TOLERANCE),
        [...others].join(', ') || 'none',
      ]);
    }
  }
  console.log(
    `A JVM keeps 48 MiB alive in a heap of 256 MiB, and makes garbage for ${seconds} s, with the default options.\n`,
  );
  printTable(
    ['JDK', 'Collector', 'Pauses', 'Log, ms', 'gc_pause, ms', 'Error', 'µs a pause', 'Within 5%', 'Other safepoints'],
    rows,
  );
}
