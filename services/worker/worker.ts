import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf } from '../../profile/errors.ts';
import type { Log } from '../../runtime/log.ts';
import type { Stoppable } from '../../runtime/shutdown.ts';
import { meter, secondsHistogram, traced } from '../../runtime/telemetry.ts';
import { ThreadPool } from '../../runtime/threads.ts';
import { fromAnsweringNodes } from '../../store/citus/nodes.ts';
import type { Sql } from '../../store/database.ts';
import { isConversionDue } from '../../store/format1/convert.ts';
import { ensurePartitionsAhead } from '../../store/partitions.ts';
import { readDefaults, writeDefaults } from '../../store/retention.ts';
import { listServices, type Retention } from '../../store/services.ts';
import { expire } from './expire.ts';
import { watchForFindings } from './findings/watcher.ts';
import { localQueue } from './job-queue.ts';
import type { JobTasks, JobThreadSettings } from './job-thread.ts';
import type { Job } from './jobs.ts';
import type { NotifierSettings } from './notifications/notifier.ts';
import { Schedule } from './schedule.ts';

export interface WorkerSettings extends JobThreadSettings, NotifierSettings {
  redisUrl?: string;
  intervalMs: number;
  /** What is given of these two replaces the stored values. */
  retention: Partial<Retention>;
  maxStorageBytes?: number;
}

async function applyRetention(sql: Sql, log: Log): Promise<void> {
  await ensurePartitionsAhead(sql, Date.now());
  let lastDrop = '';
  const notice = await expire(sql, Date.now(), (await readDefaults(sql)).maxStorageBytes, (message) => {
    lastDrop = message;
    log.warn(message);
  });
  if (notice && notice !== lastDrop) log.warn(notice);
}

export async function startWorker(settings: WorkerSettings, sql: Sql, log: Log): Promise<Stoppable> {
  const { redisUrl, intervalMs, retention, maxStorageBytes } = settings;
  log.info(await writeDefaults(sql, { ...retention, maxStorageBytes }), 'retention, as stored in the database');
  const stopping = new AbortController();
  const jobTime = secondsHistogram('fleetflame_worker_job_seconds', 'Time that jobs take, by job and outcome.');
  const summaryLag = meter().createGauge('fleetflame_summary_lag_seconds', {
    description:
      'How long summaries, instance totals and retention had been overdue when the last round began, by job.',
  });

  const run = async (job: Job | { name: 'convert' }): Promise<void> => {
    if (stopping.signal.aborted) return;
    const startedMs = Date.now();
    let outcome = 'done';
    try {
      await traced(`worker.${job.name}`, job, async () => {
        if (job.name === 'convert') return thread.run('convert', undefined, stopping.signal);
        if (job.name === 'find') return thread.run('find', { ...job, intervalMs }, stopping.signal);
        if (job.name !== 'expire') return thread.run(job.name, job.serviceId, stopping.signal);
        return applyRetention(sql, log);
      });
    } catch (error) {
      outcome = 'failed';
      log.warn({ ...job, cause: messageOf(error) }, 'a job failed, and will be tried again');
    }
    jobTime.record((Date.now() - startedMs) / 1000, { job: job.name, outcome });
  };
  // BullMQ takes a tenth of a server's start to load.
  const queue = redisUrl ? (await import('./redis-queue.ts')).redisQueue(redisUrl, run, log) : localQueue(run);
  const thread = new ThreadPool<JobTasks>(new URL('job-thread.js', import.meta.url), settings, {
    threads: 1,
    tasksPerThread: 4,
  });

  const schedule = new Schedule(intervalMs);
  const scheduleRound = async (): Promise<void> => {
    const services = await fromAnsweringNodes(
      sql,
      (limit) => listServices(sql, limit),
      (node) => log.warn({ node }, 'a database node does not answer, so its services are not summarised'),
    );
    const { round, jobs, lagsMs } = schedule.next(services, Date.now());
    for (const [job, lagMs] of Object.entries(lagsMs)) summaryLag.record(lagMs / 1000, { job });
    for (const job of jobs) await queue.add(job, round);
  };
  const scheduleRounds = async (): Promise<void> => {
    while (!stopping.signal.aborted) {
      await scheduleRound().catch((error) => log.warn({ cause: messageOf(error) }, 'jobs could not be scheduled'));
      // Rounds follow the clock, so that all workers agree on them.
      await sleep(intervalMs - (Date.now() % intervalMs) + 5, undefined, { signal: stopping.signal }).catch(() => {});
    }
  };
  // Outside the queue, since it can take hours.
  const convertHistory = async (): Promise<void> => {
    while (!stopping.signal.aborted && (await isConversionDue(sql).catch(() => true))) {
      log.info('converting the windows of an earlier release, newest first');
      await run({ name: 'convert' });
      if (!(await isConversionDue(sql).catch(() => true))) log.info('all windows are converted');
      else await sleep(intervalMs, undefined, { signal: stopping.signal }).catch(() => {});
    }
  };
  const find = (serviceId: number): Promise<void> => run({ name: 'find', serviceId });
  const scheduling = Promise.all([
    scheduleRounds(),
    convertHistory(),
    watchForFindings(sql, settings, find, log, stopping.signal),
  ]);
  return {
    stop: async () => {
      stopping.abort();
      await scheduling;
      await queue.stop();
      await thread.stop();
    },
  };
}
