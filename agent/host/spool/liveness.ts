import { bootId, isRunning, listProcesses, namespaceOf, readStatus } from '../discovery/proc.ts';
import { containerOf } from '../kubernetes/container-of.ts';
import type { RunInfo } from './run-files.ts';

/** How to tell whether a run is alive. */
export interface RunProcess {
  /** As the daemon sees it. 0 if it cannot see the process, as when it runs in a container beside the JVM's. */
  pid: number;
  startTicks: number;
  bootId: string;
  /** With no process to watch, a run that writes nothing for this long is over. */
  maxSilenceMs: number;
}

const BOOT_ID = bootId();

function visiblePid(info: RunInfo): number {
  if (info.bootId !== BOOT_ID) return 0;
  if (info.pidNamespace === namespaceOf('self', 'pid')) return info.pid;
  const match = listProcesses().find(
    ({ pid, startTicks }) =>
      startTicks === info.processStartTicks &&
      namespaceOf(pid, 'pid') === info.pidNamespace &&
      readStatus(pid)?.innerPid === info.pid,
  );
  return match?.pid ?? 0;
}

/**
 * A spool is not believed about another owner's process, which would then pass for profiled. In a pod's volume the owner
 * is the pod: many pods share a user, and with a user namespace a process and its files have different ones.
 */
export function locateProcess(info: RunInfo, ownerUid: number, ownerPodUid?: string): RunProcess {
  const pid = visiblePid(info);
  const place = ownerPodUid && containerOf({ pid, startTicks: info.processStartTicks });
  const isForeign = place
    ? place.podUid !== ownerPodUid
    : ownerUid !== 0 && (readStatus(pid)?.uid ?? ownerUid) !== ownerUid;
  const maxSilenceMs = 60_000 + (3 * info.windowNanos) / 1e6;
  return { pid: isForeign ? 0 : pid, startTicks: info.processStartTicks, bootId: info.bootId, maxSilenceMs };
}

export function isOfThisBoot(process: RunProcess): boolean {
  return process.bootId === BOOT_ID;
}

export function isAlive(process: RunProcess, lastSignMs: number): boolean {
  if (process.pid === 0) return Date.now() - lastSignMs < process.maxSilenceMs;
  return isOfThisBoot(process) && isRunning(process);
}
