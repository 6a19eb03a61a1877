import type { BenchOptions } from '../main.ts';
import { HELD_OUT } from './incidents.ts';
import { reportIncidents, runsWith, startTrial } from './trial.ts';

/** Asks about the incidents that no threshold was tuned on. Each lasts `--seconds`. */
export async function run(options: BenchOptions): Promise<void> {
  const trial = await startTrial(runsWith(HELD_OUT), options);
  await reportIncidents(trial, HELD_OUT);
  await trial.stop();
}
