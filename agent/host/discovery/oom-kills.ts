import { closeSync, constants, openSync, readFileSync, readSync } from 'node:fs';
import { attempt } from '../folder.ts';
import { namespaceOf, type ProcessId, TICK_MS } from './proc.ts';

/** The kernel's log has the pids of this namespace, whose inode is fixed. */
const HOST_PID_NAMESPACE = 0xeffffffc;
const MAX_LOG_RECORDS = 100_000;
const MAX_RECORD_BYTES = 8192;

/** What the kernel tells of its OOM killer. */
export interface OomKills {
  /** How many processes it has ended on this host. Anyone may read that. */
  count(): number | undefined;
  /** The records of the kernel's log, if this process may read it. */
  log(): string[] | undefined;
}

export const HOST_OOM_KILLS: OomKills = {
  count() {
    const count = /^oom_kill (\d+)$/m.exec(attempt(() => readFileSync('/proc/vmstat', 'latin1')) ?? '')?.[1];
    return count === undefined ? undefined : Number(count);
  },
  log() {
    if (namespaceOf('self', 'pid') !== HOST_PID_NAMESPACE) return undefined;
    const descriptor = attempt(() => openSync('/dev/kmsg', constants.O_RDONLY | constants.O_NONBLOCK));
    if (descriptor === undefined) return undefined;
    const buffer = Buffer.alloc(MAX_RECORD_BYTES);
    const records: string[] = [];
    // Each read gives one record, and fails after the last.
    while (records.length < MAX_LOG_RECORDS) {
      const length = attempt(() => readSync(descriptor, buffer));
      if (!length) break;
      records.push(buffer.toString('latin1', 0, length));
    }
    closeSync(descriptor);
    return records;
  },
};

/** Whether the log says that the OOM killer ended the process. Records of priority 8 or more are not the kernel's own. */
export function namesAsOomVictim(log: string[], { pid, startTicks }: ProcessId): boolean {
  return log.some((record) => {
    const [, micros, victim] = /^[0-7],\d+,(\d+),[^;]*;[^(]*Killed process (\d+) \(/.exec(record) ?? [];
    return Number(victim) === pid && Number(micros) / 1000 >= startTicks * TICK_MS;
  });
}
