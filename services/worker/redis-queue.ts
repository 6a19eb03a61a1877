import type { EventEmitter } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { Queue, type Job as QueuedJob, Worker } from 'bullmq';
import { Cluster, Redis } from 'ioredis';
import { messageOf } from '../../profile/errors.ts';
import type { Log } from '../../runtime/log.ts';
import { type JobQueue, keyOf, localQueue, type Run } from './job-queue.ts';
import type { Job } from './jobs.ts';

/** The braces keep all of the queue's keys in one slot of a cluster. */
const QUEUE_NAME = '{fleetflame}';
/** A Redis that takes longer to answer counts as away. */
const ANSWER_TIMEOUT_MS = 2000;
/** A connection that stays silent for this long is made anew. BullMQ waits on one for 10 s at most. */
const SILENCE_TIMEOUT_MS = 20_000;
const CLIENT_OPTIONS = { maxRetriesPerRequest: null, socketTimeout: SILENCE_TIMEOUT_MS };

async function failUnanswered(): Promise<never> {
  await sleep(ANSWER_TIMEOUT_MS, undefined, { ref: false });
  throw new Error(`No answer in ${ANSWER_TIMEOUT_MS / 1000} s.`);
}

/** BullMQ asks again at once when Redis refuses it a job, as a replica or an ACL does, and so would fill a core. */
class PatientWorker extends Worker<Job> {
  protected override async moveToActive(token: string, name?: string): Promise<QueuedJob<Job>> {
    try {
      return await super.moveToActive(token, name);
    } catch (error) {
      await sleep(ANSWER_TIMEOUT_MS, undefined, { ref: false });
      throw error;
    }
  }
}

/** A client for the whole cluster, with the address and credentials of one of its nodes. */
function clusterOf({ options: { host, port, username, password, tls } }: Redis): Cluster {
  return new Cluster([{ host, port }], {
    redisOptions: { ...CLIENT_OPTIONS, username, password, tls },
    // A node's certificate holds its name, not the address that a lookup would put in its place.
    dnsLookup: (address, found) => found(null, address),
  });
}

/** Shares jobs among workers. While Redis is away, silent or full, each worker runs its own. */
export function redisQueue(url: string, run: Run, log: Log): JobQueue {
  const fallback = localQueue(run);
  const node = new Redis(url, CLIENT_OPTIONS);
  let isReported = false;
  const report = (error: unknown): void => {
    const { password } = node.options;
    // Redis quotes the arguments of a command that it does not know.
    const cause = password ? messageOf(error).replaceAll(password, '***') : messageOf(error);
    if (!isReported) log.warn({ cause }, 'Redis failed; jobs run here while it is away');
    isReported = true;
  };
  const watch = (client: EventEmitter): void =>
    void client.on('error', report).on('ready', () => {
      isReported = false;
    });
  watch(node);

  const share = (connection: Redis | Cluster) => ({
    connection,
    queue: new Queue<Job>(QUEUE_NAME, { connection }).on('error', report),
    worker: new PatientWorker(QUEUE_NAME, ({ data }) => run(data), {
      connection,
      lockDuration: 15_000,
      stalledInterval: 10_000,
    }).on('error', report),
  });
  let shared: ReturnType<typeof share> | undefined;
  let isStopped = false;
  node.once('ready', async () => {
    const info = await node.info('cluster').catch(() => '');
    if (isStopped) return;
    const connection = info.includes('cluster_enabled:1') ? clusterOf(node) : node;
    if (connection !== node) {
      node.disconnect();
      watch(connection);
    }
    shared = share(connection);
  });

  return {
    add: async (job, round) => {
      if (shared?.connection.status !== 'ready') return fallback.add(job, round);
      // Every worker asks for every job: the id lets in one request a round, and deduplication one unfinished job.
      const options = {
        jobId: `${keyOf(job)}-${round}`,
        deduplication: { id: keyOf(job) },
        removeOnComplete: 2000,
        removeOnFail: 100,
      };
      Promise.race([shared.queue.add(job.name, job, options), failUnanswered()]).catch((error) => {
        report(error);
        return fallback.add(job, round);
      });
    },
    stop: async () => {
      isStopped = true;
      await fallback.stop();
      // A job that is cut off here is asked for again, so an orderly close is not worth a long wait.
      await Promise.race([shared?.worker.close(shared.connection.status !== 'ready'), failUnanswered()]).catch(report);
      (shared?.connection ?? node).disconnect();
    },
  };
}
