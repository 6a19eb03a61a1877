import { jarPath } from '../../agent/host/jars.ts';
import { profile } from '../../test/native/profiled-run.ts';
import { findJdk } from '../../test/support/jdks.ts';
import type { BenchOptions } from '../main.ts';
import { printTable, verdict } from '../report.ts';
import { classPathOf } from './programs.ts';

const TARGET_NANOS = 50;
const SMALL_OBJECT_BYTES = 32;

async function measure(version: number, classPath: string[]): Promise<(string | number)[]> {
  const { jvm } = await profile({
    jdk: await findJdk(version),
    classPath,
    jvmArgs: ['-Xmx256m', '-Djdk.virtualThreadScheduler.parallelism=1'],
    command: ['fleetflame.otel.SwitchCost', version >= 21 ? 'virtual' : 'platform'],
  });
  const added = (name: string): number[] =>
    new RegExp(`^${name} (\\S+) (\\S+)$`, 'm').exec(jvm.stdout)?.slice(1).map(Number) ?? [];
  const shown = (nanos?: number): string => (nanos === undefined ? '' : `${nanos.toFixed(0)} ns`);
  const [inAndOutNanos, bytes] = added('switch');
  return [
    version,
    shown(inAndOutNanos / 2),
    bytes.toFixed(0),
    verdict(inAndOutNanos / 2 < TARGET_NANOS && Math.round(bytes) <= SMALL_OBJECT_BYTES),
    ...['sampled', 'dropped', 'mount'].map((name) => shown(added(name)[0])),
  ];
}

export async function run({ quick }: BenchOptions): Promise<void> {
  const classPath = await classPathOf('context-switch', [jarPath('otel'), jarPath('api')]);
  const rows: (string | number)[][] = [];
  for (const version of quick ? [25] : [17, 21, 25]) rows.push(await measure(version, classPath));
  console.log(`What the extension adds to OpenTelemetry's SDK, in CPU time of the calling thread: medians of 200 rounds.
Opening a scope and closing it are two switches. A mount is a virtual thread leaving its carrier and coming back.\n`);
  printTable(
    ['JDK', 'A switch', 'Bytes a scope', 'Under 50 ns, one object', 'A sampled request', 'A dropped one', 'A mount'],
    rows,
  );
}
