import { readdirSync, readFileSync, readlinkSync, statSync } from 'node:fs';
import { uptime } from 'node:os';
import { basename } from 'node:path';
import { attempt } from '../folder.ts';

/** Linux fixes the unit of times in /proc at a hundredth of a second on x64 and arm64. */
export const TICK_MS = 10;

/** A pid alone may be reused; with its start time it names one process. */
export interface ProcessId {
  pid: number;
  startTicks: number;
}

export interface ProcessStat extends ProcessId {
  name: string;
  parentPid: number;
  isStopped: boolean;
  /** It is in the terminal's foreground group, which gets the signals typed there. */
  isInForeground: boolean;
  threads: number;
}

export function processKey({ pid, startTicks }: ProcessId): string {
  return `${pid}@${startTicks}`;
}

export function readProcFile(pid: number | 'self', name: string): string | undefined {
  return attempt(() => readFileSync(`/proc/${pid}/${name}`, 'utf8'));
}

/** Nothing if the process is gone, or is a zombie. */
export function readStat(pid: number): ProcessStat | undefined {
  const text = readProcFile(pid, 'stat');
  if (!text) return undefined;
  const nameEnd = text.lastIndexOf(')');
  const fields = text.slice(nameEnd + 2).split(' ', 20);
  if (fields[0] === 'Z' || fields[0] === 'X') return undefined;
  return {
    pid,
    name: text.slice(text.indexOf('(') + 1, nameEnd),
    parentPid: Number(fields[1]),
    isStopped: fields[0].toUpperCase() === 'T',
    isInForeground: fields[2] === fields[5],
    threads: Number(fields[17]),
    startTicks: Number(fields[19]),
  };
}

export function isRunning({ pid, startTicks }: ProcessId): boolean {
  return readStat(pid)?.startTicks === startTicks;
}

export function listProcesses(): ProcessStat[] {
  return readdirSync('/proc').flatMap((name) => (/^\d+$/.test(name) && readStat(Number(name))) || []);
}

export function ageMs({ startTicks }: ProcessId): number {
  return uptime() * 1000 - startTicks * TICK_MS;
}

export function namespaceOf(pid: number | 'self', kind: 'pid' | 'mnt'): number | undefined {
  return attempt(() => statSync(`/proc/${pid}/ns/${kind}`).ino);
}

export function bootId(): string {
  return attempt(() => readFileSync('/proc/sys/kernel/random/boot_id', 'utf8').trim()) ?? '';
}

export interface ProcessStatus {
  /** Effective ids, as this process sees them. */
  uid: number;
  gid: number;
  /** The pid that the process itself sees. */
  innerPid: number;
  isThread: boolean;
  catchesSigquit: boolean;
}

export function readStatus(pid: number): ProcessStatus | undefined {
  const text = readProcFile(pid, 'status');
  if (!text) return undefined;
  const field = (name: string): string[] => new RegExp(`^${name}:\\s*(.*)$`, 'm').exec(text)?.[1].split(/\s+/) ?? [];
  const hasSigquit = (mask: string): boolean => (Number.parseInt(field(mask)[0]?.slice(-1), 16) & 4) !== 0;
  return {
    uid: Number(field('Uid')[1]),
    gid: Number(field('Gid')[1]),
    innerPid: Number(field('NSpid').at(-1) ?? pid),
    isThread: Number(field('Tgid')[0]) !== pid,
    catchesSigquit: hasSigquit('SigCgt') && !hasSigquit('SigIgn'),
  };
}

/** What a process in another user namespace calls the user that we call `uid`. */
export function innerUid(pid: number, uid: number): number {
  const map = readProcFile(pid, 'uid_map') ?? '';
  if (map === readProcFile('self', 'uid_map')) return uid;
  for (const line of map.trim().split('\n')) {
    const [inner, outer, length] = line.trim().split(/\s+/).map(Number);
    if (uid >= outer && uid < outer + length) return inner + uid - outer;
  }
  return uid;
}

/** Any other program may have a SIGQUIT handler of its own, and stop on that signal. */
export function isJavaLauncher(pid: number): boolean {
  return basename(attempt(() => readlinkSync(`/proc/${pid}/exe`)) ?? '').replace(/ \(deleted\)$/, '') === 'java';
}

/** Whether a process holds a Unix socket that was bound to a path with this in it. Undefined if that cannot be seen. */
export function holdsSocket(pid: number, pathPart: string): boolean | undefined {
  const descriptors = attempt(() => readdirSync(`/proc/${pid}/fd`));
  const sockets = readProcFile(pid, 'net/unix')?.split('\n');
  if (!descriptors || !sockets) return undefined;
  const held = new Set(descriptors.map((fd) => attempt(() => readlinkSync(`/proc/${pid}/fd/${fd}`))));
  return sockets.some((line) => line.includes(pathPart) && held.has(`socket:[${line.split(/\s+/)[6]}]`));
}

/** The kernel cuts each name to 15 bytes. */
export function threadNames(pid: number): Set<string> {
  const threadIds = attempt(() => readdirSync(`/proc/${pid}/task`)) ?? [];
  return new Set(threadIds.map((id) => readProcFile(pid, `task/${id}/comm`)?.trimEnd() ?? ''));
}
