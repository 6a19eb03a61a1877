import type { TimeRange } from '../../profile/time.ts';
import type { BenchOptions } from '../main.ts';
import { printTable, verdict } from '../report.ts';
import { TUNING } from './incidents.ts';
import { type Phase, RUNS, type Run } from './record.ts';
import { ALL_SETUPS, reportIncidents, startTrial, type Trial } from './trial.ts';

/** Each quiet phase of a run and the next, and in the quiet run longer ranges too. */
function quietPairs(run: Run, phases: Phase[]): [TimeRange, TimeRange][] {
  const quiet = phases.flatMap(({ before, during }) => (run.incidents.length > 0 ? [before] : [before, during]));
  const pairs = quiet.slice(1).map((range, index): [TimeRange, TimeRange] => [quiet[index], range]);
  if (run.incidents.length > 0) return pairs;
  const joined = (first: number): TimeRange => ({ fromMs: quiet[first].fromMs, toMs: quiet[first + 2].toMs });
  return [...pairs, ...quiet.slice(5).map((_, first): [TimeRange, TimeRange] => [joined(first), joined(first + 3)])];
}

async function reportQuiet({ ask, phases }: Trial): Promise<void> {
  const rows: string[][] = [];
  const said: string[] = [];
  for (const setup of ALL_SETUPS) {
    let [alarms, count] = [0, 0];
    for (const run of RUNS) {
      for (const [earlier, later] of quietPairs(run, phases(run))) {
        for (const { causes } of [await ask(run, setup, later, earlier), await ask(run, setup, earlier, later)]) {
          count++;
          if (causes.length === 0) continue;
          alarms++;
          said.push(`- ${run.service}, ${setup}: ${causes[0].sentence}`);
        }
      }
    }
    rows.push([setup, `${alarms} of ${count}`, verdict(alarms < 0.02 * count)]);
  }
  printTable(['Nothing planted', 'Gave a cause', 'Target: under 2%'], rows);
  console.log(said.join('\n'));
}

/** Asks about the incidents on which the method was tuned, and about quiet ranges. Each lasts `--seconds`. */
export async function run(options: BenchOptions): Promise<void> {
  const trial = await startTrial(RUNS, options);
  await reportIncidents(trial, TUNING);
  await reportQuiet(trial);
  await trial.stop();
}
