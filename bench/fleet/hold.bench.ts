import { chunksOf } from '../../profile/lists.ts';
import { DAY_MS } from '../../profile/time.ts';
import type { Sql } from '../../store/database.ts';
import type { BenchOptions } from '../main.ts';
import { progress } from '../measures.ts';
import { deploy, summarised } from './deployment.ts';
import { FleetDriver, jvmsOf } from './driver.ts';
import { QUICK_FLEET, REFERENCE_FLEET, SyntheticService, servicesOf } from './model.ts';
import type { Bench } from './running-fleet.ts';
import { ranksUpTo, seedStacks, startPostgres } from './seed.ts';
import { hold } from './steady.ts';
import { changeDay, findMost, queryUnderLoad } from './strains.ts';

/** Names every usual stack and function once, which fills the caches of ingest and the worker. */
async function warmUp({ driver, services, jvms, sql }: Bench, seconds: number): Promise<void> {
  for (const service of services) {
    const [jvm] = jvmsOf(service, 1);
    for (const ranks of chunksOf(ranksUpTo(service.zipf.size), 20_000)) {
      driver.send(0, jvm, Date.now(), service.contentOf({ ranks, counts: ranks.map(() => 1) }));
    }
    driver.send(0, jvm, Date.now(), service.everyFunction());
    await driver.settled();
  }
  await summarised(sql);
  await driver.play(jvms, seconds);
}

async function stackBytes(sql: Sql): Promise<number> {
  const [{ bytes }] = await sql<{ bytes: number }[]>`
    select sum(pg_total_relation_size(relid)) as bytes from pg_partition_tree('stacks')`;
  return bytes;
}

export async function run({ quick }: BenchOptions): Promise<void> {
  const shape = quick ? QUICK_FLEET : REFERENCE_FLEET;
  const [holdSeconds, phaseSeconds] = quick ? [15, 4] : [600, 30];
  const services = servicesOf(shape);
  const successor = new SyntheticService('successor', services[0].zipf);
  const postgres = await startPostgres();
  const deployment = await deploy(postgres);
  const { sql, parts } = deployment;

  progress('seeding stacks');
  await seedStacks(sql, services, Date.now());
  const dayOfStacksBytes = await stackBytes(sql);
  await seedStacks(sql, [successor], Date.now() - DAY_MS);
  await sql`analyze`;
  const jvms = services.flatMap((service, index) => jvmsOf(service, shape.services[index]));
  const driver = new FleetDriver(parts.ingest.grpcAddress, jvms.length);
  const bench = { ...deployment, postgres, driver, services, jvms };
  await driver.connected();
  progress('warming up');
  await warmUp(bench, phaseSeconds);
  progress('holding');
  await hold(bench, holdSeconds, dayOfStacksBytes);
  await queryUnderLoad(bench, phaseSeconds);
  await changeDay(bench, successor, phaseSeconds);
  await findMost(bench, Math.min(phaseSeconds, 20));

  await driver.checkStored(parts.query);
  await driver.stop();
  await deployment.stop();
  await postgres.stop();
}
