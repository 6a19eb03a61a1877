import { Queue, Worker } from 'bullmq';
import { Redis } from 'ioredis';
import { messageOf, UserError } from '../../profile/errors.ts';
import type { Log } from '../../runtime/log.ts';
import type { Stoppable } from '../../runtime/shutdown.ts';
import type { Job } from './jobs.ts';

/** Only schedules. What is left to do stands in Postgres, so a lost or repeated job changes no result. */
export interface JobQueue extends Stoppable {
  /** Adds a job unless it is already waiting or running. `round` tells this request from earlier ones for the job. */
  add(job: Job, round: number): Promise<void>;
}

type Run = (job: Job) => Promise<void>;

const QUEUE_NAME = 'fleetflame';

function keyOf(job: Job): string {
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

/** Shares jobs among workers. While Redis is away, each worker runs its own. */
export function redisQueue(url: string, run: Run, log: Log): JobQueue {
  if (!/^rediss?:\/\//.test(url)) throw new UserError('REDIS_URL is not a Redis URL. Write it as redis://HOST:6379.');
  const fallback = localQueue(run);
  const connection = new Redis(url, { maxRetriesPerRequest: null });
  const queue = new Queue<Job>(QUEUE_NAME, { connection });
  const worker = new Worker<Job>(QUEUE_NAME, ({ data }) => run(data), {
    connection,
    lockDuration: 15_000,
    stalledInterval: 10_000,
  });
  let isReported = false;
  const report = (error: unknown): void => {
    if (!isReported) log.warn({ cause: messageOf(error) }, 'Redis failed; jobs run here while it is away');
    isReported = true;
  };
  connection.on('error', report).on('ready', () => {
    isReported = false;
  });
  queue.on('error', report);
  worker.on('error', report);

  return {
    add: async (job, round) => {
      if (connection.status !== 'ready') return fallback.add(job, round);
      // Every worker asks for every job: the id lets in one request a round, and deduplication one unfinished job.
      const options = {
        jobId: `${keyOf(job)}-${round}`,
        deduplication: { id: keyOf(job) },
        removeOnComplete: 2000,
        removeOnFail: 100,
      };
      queue.add(job.name, job, options).catch(report);
    },
    stop: async () => {
      await fallback.stop();
      await worker.close(connection.status !== 'ready');
      connection.disconnect();
    },
  };
}
