import { gzipSync } from 'node:zlib';
import { CallTree, ROOT } from '../../profile/call-tree.ts';
import { writePprof } from '../../profile/formats/pprof-write.ts';
import { FrameTable } from '../../profile/frame-table.ts';
import type { FunctionInfo } from '../../profile/model.ts';
import { connect } from '../../store/database.ts';
import { startServer } from '../../test/support/server.ts';
import { TcpProxy } from '../../test/support/tcp-proxy.ts';
import type { BenchOptions } from '../main.ts';
import { printTable, verdict } from '../report.ts';
import { FleetDriver, jvmsOf } from './driver.ts';
import { framesOf, PERIOD_NANOS, QUICK_FLEET, REFERENCE_FLEET, servicesOf } from './model.ts';
import { seedStacks, startPostgres } from './seed.ts';

const WINDOWS = 200;

function gzippedPprofBytes(
  functions: FunctionInfo[],
  { ranks, counts }: { ranks: number[]; counts: number[] },
): number {
  const [tree, table] = [new CallTree(), new FrameTable()];
  for (const [position, rank] of ranks.entries()) {
    const frames = framesOf(rank);
    let node = ROOT;
    for (let i = 0; i < frames.length; i += 2)
      node = tree.child(node, table.keyOf(functions[frames[i]], frames[i + 1]));
    tree.addSelf(node, counts[position] * PERIOD_NANOS);
  }
  return gzipSync(writePprof({ tree, table }, { type: 'cpu', unit: 'nanoseconds', fromMs: 0, toMs: 0 }, () => {}))
    .length;
}

/** Counts every TCP payload byte, in both directions, of one host's warm stream. */
export async function run({ quick }: BenchOptions): Promise<void> {
  const [service] = servicesOf({ ...(quick ? QUICK_FLEET : REFERENCE_FLEET), services: [1] });
  const postgres = await startPostgres();
  const databaseUrl = await postgres.createDatabase();
  const ingest = await startServer({ role: 'ingest', databaseUrl });
  const sql = connect({ url: databaseUrl }, 2);
  await seedStacks(sql, [service], Date.now());

  const counter = await TcpProxy.start(ingest.options.grpcPort ?? 0);
  const driver = new FleetDriver(counter.address, 1);
  await driver.connected();

  const [jvm] = jvmsOf(service, 1);
  driver.send(0, jvm, Date.now(), service.everyFunction());
  await driver.settled();
  counter.payloadBytes = 0;
  const windows = Array.from({ length: WINDOWS }, () => service.draw(true));
  for (const window of windows) driver.send(0, jvm, Date.now(), service.contentOf(window));
  await driver.settled();
  const functions = service.allFunctions();
  const pprofBytes = windows.reduce((total, window) => total + gzippedPprofBytes(functions, window), 0);
  const distinct = windows.reduce((total, { ranks }) => total + ranks.length, 0) / WINDOWS;
  const ratio = counter.payloadBytes / pprofBytes;
  printTable(
    ['Distinct stacks a window', 'Bytes on the wire', 'As gzipped pprof', 'Ratio', 'Target', ''],
    [
      [
        Math.round(distinct),
        Math.round(counter.payloadBytes / WINDOWS),
        Math.round(pprofBytes / WINDOWS),
        ratio.toFixed(3),
        '0.1',
        verdict(ratio <= 0.1),
      ],
    ],
  );

  await driver.stop();
  await Promise.all([ingest.stop(), sql.end()]);
  await postgres.stop();
}
