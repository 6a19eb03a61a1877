import { closeSync, openSync, readdirSync, readFileSync, readSync } from 'node:fs';
import { join } from 'node:path';
import { attempt } from '../../agent/host/folder.ts';
import type { Stack } from '../../test/native/profiled-run.ts';
import { AGENT_PATH, type Jvm } from '../../test/support/jvm.ts';
import type { Profiler } from './peers.ts';
import { programsClassPath } from './programs.ts';

const PAGE_BYTES = 4096;

/** The environment that puts programs/meter.cpp into a JVM. */
export async function meterEnv(
  folder: string,
  profiler: Profiler,
  countMemory = false,
): Promise<Record<string, string>> {
  const meter = join((await programsClassPath())[0], 'libmeter.so');
  return {
    LD_PRELOAD: countMemory ? `${meter}:${AGENT_PATH}` : meter,
    METER_FILE: join(folder, 'meter'),
    METER_THREADS: profiler.threadPrefix,
  };
}

function readCounters(folder: string): number[] {
  return Array.from(new BigInt64Array(Uint8Array.from(readFileSync(join(folder, 'meter'))).buffer), Number);
}

/** User and system time of all the process's threads, past and present, to the nearest 10 ms. */
export function processCpuNanos(jvm: Jvm): number {
  const fields = readFileSync(`/proc/${jvm.pid}/stat`, 'utf8').split(') ')[1].split(' ');
  return (Number(fields[11]) + Number(fields[12])) * 1e7;
}

/** The same to the nanosecond, but only of threads that are still there. */
export function allThreadsCpuNanos(jvm: Jvm): number {
  let nanos = 0;
  for (const tid of readdirSync(`/proc/${jvm.pid}/task`)) {
    nanos += Number.parseInt(attempt(() => readFileSync(`/proc/${jvm.pid}/task/${tid}/schedstat`, 'utf8')) ?? '0', 10);
  }
  return nanos;
}

export interface CpuReading {
  handlerNanos: number;
  signals: number;
  threadNanos: number;
  processNanos: number;
}

export function readCpu(folder: string, jvm: Jvm, profiler: Profiler): CpuReading {
  const counters = readCounters(folder);

  let threadNanos = counters[4];
  for (const tid of readdirSync(`/proc/${jvm.pid}/task`)) {
    const read = (file: string): string => readFileSync(`/proc/${jvm.pid}/task/${tid}/${file}`, 'utf8');
    try {
      if (read('comm').startsWith(profiler.threadPrefix)) {
        threadNanos += Number.parseInt(read('schedstat'), 10);
      }
    } catch {
      // The thread has just ended.
    }
  }
  return { handlerNanos: counters[0], signals: counters[1], threadNanos, processNanos: processCpuNanos(jvm) };
}

/** The application's threads pay for alloc and lock: in the agent's code, and in the JVM's on the way there. */
export function isEventWork({ thread, frames }: Stack): boolean {
  const isParking = frames.some(({ name }) => /^(Unsafe_Park|Parker::park)/.test(name));
  const isOurs = frames.some(
    ({ name, file, kind }) =>
      file.includes('libfleetflame') || (kind === 'jvm' && /jvmti_|Jvmti(Export|Env|Sampled)|HeapSampler/.test(name)),
  );
  return isOurs && !isParking && thread !== 'fleetflame';
}

function residentBytes(jvm: Jvm, start: number, bytes: number): number {
  const entries = new BigInt64Array(Math.ceil(bytes / PAGE_BYTES));
  const pagemap = openSync(`/proc/${jvm.pid}/pagemap`, 'r');
  readSync(pagemap, entries, 0, entries.byteLength, (start / PAGE_BYTES) * 8);
  closeSync(pagemap);
  return entries.filter((entry) => entry < 0n).length * PAGE_BYTES; // The top bit says "present".
}

/** The agent's heap at its highest so far, plus the resident pages of its mappings and its library. */
export function agentMemoryBytes(folder: string, jvm: Jvm): number {
  const counters = readCounters(folder);
  let bytes = counters[3];
  for (let at = 5; at < counters.length; at += 2) {
    if (counters[at] !== 0) bytes += residentBytes(jvm, counters[at], counters[at + 1]);
  }
  for (const line of readFileSync(`/proc/${jvm.pid}/maps`, 'utf8').split('\n')) {
    if (!line.endsWith('libfleetflame.so')) continue;
    const [start, end] = line.split(/[- ]/, 2).map((hex) => Number.parseInt(hex, 16));
    bytes += residentBytes(jvm, start, end - start);
  }
  return bytes;
}

export function processResidentBytes(jvm: Jvm): number {
  return Number(/VmRSS:\s+(\d+)/.exec(readFileSync(`/proc/${jvm.pid}/status`, 'utf8'))?.[1]) * 1024;
}

export function megabytes(bytes: number): string {
  return (bytes / 1e6).toFixed(1);
}
