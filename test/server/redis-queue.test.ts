import { pino } from 'pino';
import { expect, onTestFinished, test } from 'vitest';
import type { Job } from '../../services/worker/jobs.ts';
import { redisQueue } from '../../services/worker/redis-queue.ts';
import { freePort } from '../support/process.ts';
import { Redis } from '../support/redis.ts';

function queueOn(redis: Redis) {
  const done: Job[] = [];
  const logged: string[] = [];
  const log = pino({}, { write: (line) => logged.push(line) });
  const queue = redisQueue(redis.url, async (job) => void done.push(job), log);
  onTestFinished(() => queue.stop());
  let round = 0;
  return { done, logged, add: () => queue.add({ name: 'expire' }, round++) };
}

test('jobs are shared through a cluster, whichever of its nodes the URL names', async () => {
  const busPorts = [String(await freePort()), String(await freePort())];
  const [owner, other] = await Promise.all(
    busPorts.map((port) => Redis.start('--cluster-enabled', 'yes', '--cluster-port', port)),
  );
  owner.command('cluster', 'addslotsrange', '0', '16383');
  other.command('cluster', 'meet', '127.0.0.1', String(owner.port), busPorts[0]);
  for (const node of [owner, other]) await expect.poll(() => node.command('cluster', 'info')).toContain('state:ok');
  const { add, logged } = queueOn(other);
  await expect
    .poll(() => add().then(() => Number(owner.command('zcard', 'bull:{fleetflame}:completed'))))
    .toBeGreaterThan(0);
  expect(logged).toEqual([]);
});

test('a Redis that refuses every script is asked only now and then, and jobs run without it', async () => {
  const redis = await Redis.start();
  redis.command('acl', 'setuser', 'default', '-@scripting');
  const { add, done, logged } = queueOn(redis);
  const refusals = () => Number(/errorstat_NOPERM:count=(\d+)/.exec(redis.command('info', 'errorstats'))?.[1] ?? 0);
  await expect.poll(refusals).toBeGreaterThan(0);
  await add();
  await expect.poll(() => done).toHaveLength(1);
  await expect.poll(refusals).toBeGreaterThan(3);
  expect(refusals()).toBeLessThan(20);
  expect(logged).toEqual([expect.stringContaining('NOPERM')]);
});
