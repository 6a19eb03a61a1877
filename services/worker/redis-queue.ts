import { setTimeout as sleep } from 'node:timers/promises';
import { Queue, Worker } from 'bullmq';
import { Redis } from 'ioredis';
import { messageOf, UserError } from '../../profile/errors.ts';
import type { Log } from '../../runtime/log.ts';
import { type JobQueue, keyOf, localQueue, type Run } from './job-queue.ts';
import type { Job } from './jobs.ts';

const QUEUE_NAME = 'fleetflame';
/** A Redis that takes longer to answer counts as away. */
const ANSWER_TIMEOUT_MS = 2000;
/** A connection that stays silent for this long is made anew. BullMQ waits on one for 10 s at most. */
const SILENCE_TIMEOUT_MS = 20_000;

async function failUnanswered(): Promise<never> {
  await sleep(ANSWER_TIMEOUT_MS, undefined, { ref: false });
  throw new Error(`No answer in ${ANSWER_TIMEOUT_MS / 1000} s.`);
}

/** Shares jobs among workers. While Redis is away, silent or full, each worker runs its own. */
export function redisQueue(url: string, run: Run, log: Log): JobQueue {
  if (!/^rediss?:\/\//.test(url)) throw new UserError('REDIS_URL is not a Redis URL. Write it as redis://HOST:6379.');
  const fallback = localQueue(run);
  const connection = new Redis(url, { maxRetriesPerRequest: null, socketTimeout: SILENCE_TIMEOUT_MS });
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
      Promise.race([queue.add(job.name, job, options), failUnanswered()]).catch((error) => {
        report(error);
        return fallback.add(job, round);
      });
    },
    stop: async () => {
      await fallback.stop();
      // A job that is cut off here is asked for again, so an orderly close is not worth a long wait.
      await Promise.race([worker.close(connection.status !== 'ready'), failUnanswered()]).catch(report);
      connection.disconnect();
    },
  };
}
