import { startDaemon } from '../../agent/host/daemon.ts';
import { isFinding } from '../../profile/compare/comparison.ts';
import { createLog } from '../../runtime/log.ts';
import { packagePath } from '../../runtime/package.ts';
import type { DiffAnswer } from '../../services/query/api/diff-schema.ts';
import { compileFolder, startJvm } from '../../test/support/jvm.ts';
import { temporaryFolder } from '../../test/support/process.ts';
import type { Server } from '../../test/support/server.ts';

export const PLANTED = 'Orders.sign';
export const USUAL_ROUNDS = 1500;

/** Runs a JVM for each count of rounds, two at a time, and stores its profile. Its `pod` is its index. */
export async function runJvms(
  server: Server,
  rounds: number[],
  seconds: number,
  jvmArgs: string[] = [],
): Promise<void> {
  const [classes, spool] = [await compileFolder(packagePath('bench/compare/programs')), temporaryFolder()];
  const daemon = await startDaemon({ server: server.grpcAddress, spools: [spool], log: createLog('warn') });
  const waiting = rounds.entries();
  const lane = async (): Promise<void> => {
    for (const [pod, count] of waiting) {
      const agent = `service=orders,spool=${spool},window=500ms,interval=4ms,label.pod=${pod}`;
      const command = ['Orders', String(seconds), String(count)];
      const jvm = await startJvm({ agent, classPath: [classes], jvmArgs: ['-Xmx64m', ...jvmArgs], command });
      if ((await jvm.exited) !== 0) throw new Error(`A JVM failed: ${jvm.stderr}`);
    }
  };
  try {
    await Promise.all([lane(), lane()]);
    await daemon.flush(60_000);
  } finally {
    await daemon.stop();
  }
}

export function comparePods(server: Server, base: number[], query: number[]): Promise<DiffAnswer> {
  const selector = (pods: number[]): string => `cpu{service_name="orders",pod=~"${pods.join('|')}"}`;
  return server.get<DiffAnswer>('diff', { query: selector(query), base: selector(base), per: 'second' });
}

/** The names of the culprits and other findings, most important first. */
export function reported({ culprits, functions }: DiffAnswer): string[] {
  return [...new Set([...culprits, ...functions.filter(isFinding)].map(({ name }) => name))];
}
