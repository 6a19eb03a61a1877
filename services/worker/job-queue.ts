import type { Stoppable } from '../../runtime/shutdown.ts';
import type { Job } from './jobs.ts';

/** Only schedules. What is left to do stands in Postgres, so a lost or repeated job changes no result. */
export interface JobQueue extends Stoppable {
  /** Adds a job unless it is already waiting or running. `round` tells this request from earlier ones for the job. */
  add(job: Job, round: number): Promise<void>;
}

export type Run = (job: Job) => Promise<void>;

export function keyOf(job: Job): string {
  return 'serviceId' in job ? `${job.name}-${job.serviceId}` : job.name;
}

/** Runs jobs one at a time in this process. */
export function localQueue(run: Run): JobQueue {
  const unfinished = new Set<string>();
  let last = Promise.resolve();
  return {
    add: async (job) => {
      if (unfinished.has(keyOf(job))) return;
      unfinished.add(keyOf(job));
      last = last.then(() => run(job)).finally(() => unfinished.delete(keyOf(job)));
    },
    stop: () => last,
  };
}
