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

/** Runs jobs in this process, one of each kind at a time, so that summaries do not wait for a long pass of totals. */
export function localQueue(run: Run): JobQueue {
  const unfinished = new Set<string>();
  const lastOfKind = new Map<Job['name'], Promise<void>>();
  return {
    add: async (job) => {
      if (unfinished.has(keyOf(job))) return;
      unfinished.add(keyOf(job));
      const done = (lastOfKind.get(job.name) ?? Promise.resolve()).then(() => run(job));
      lastOfKind.set(
        job.name,
        done.finally(() => unfinished.delete(keyOf(job))),
      );
    },
    stop: async () => void (await Promise.all(lastOfKind.values())),
  };
}
