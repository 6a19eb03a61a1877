import { defaultSpoolName } from '../agent-options.ts';
import { readApplied } from '../control/applied.ts';
import { attempt, Folder } from '../folder.ts';
import { RUN_ID } from '../spool/collector.ts';
import { type RunInfo, readRunInfo } from '../spool/run-files.ts';
import type { Jvm } from './inspect.ts';
import { innerUid, namespaceOf } from './proc.ts';
import { openInProcess } from './process-files.ts';

/** Opens the spools that a JVM may be writing to: the one that its options name, and its default. */
export function openJvmSpools({ pid, uid, spool, tmpFolder }: Jvm): Folder[] {
  const name = defaultSpoolName(innerUid(pid, uid));
  const paths = new Set([spool, `/tmp/${name}`, `${tmpFolder}/${name}`].filter(Boolean));
  return [...paths].flatMap((path) => attempt(() => openInProcess(pid, path)) ?? []);
}

/** Opens the default spools on the host itself, which also hold the windows of JVMs that have ended. */
export function openDefaultSpools(): Folder[] {
  return Folder.open('/tmp').use((tmp) =>
    tmp.names(1_000_000).flatMap((name) => {
      const uid = /^fleetflame-(\d+)$/.exec(name)?.[1];
      const isOwnersSpool = uid && attempt(() => tmp.entry(name).use((entry) => entry.stats().uid)) === Number(uid);
      const mayRead = process.geteuid?.() === 0 || process.geteuid?.() === Number(uid);
      return (isOwnersSpool && mayRead && attempt(() => tmp.folder(name))) || [];
    }),
  );
}

export function isRunOf(jvm: Jvm, info: RunInfo): boolean {
  return (
    info.pid === jvm.innerPid &&
    info.processStartTicks === jvm.startTicks &&
    info.pidNamespace === namespaceOf(jvm.pid, 'pid')
  );
}

type FoundRun = RunInfo & { isSamplingOff: boolean };

function readRun(folder: Folder): FoundRun | undefined {
  const info = readRunInfo(folder);
  return info && { ...info, isSamplingOff: readApplied(folder)?.sampling === false };
}

/** What a JVM says of itself in this spool, if it writes there. */
export function findRun(jvm: Jvm, spool: Folder): FoundRun | undefined {
  return attempt(() =>
    spool.folder('v1').use((runs) =>
      runs
        .names()
        .filter((id) => RUN_ID.test(id))
        .map((id) => attempt(() => runs.folder(id).use(readRun)))
        .find((info) => info && isRunOf(jvm, info)),
    ),
  );
}
