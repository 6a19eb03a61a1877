import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { sum } from '../profile/model.ts';

const TICKS_A_SECOND = 100;

export function peakMegabytes(pid: number | undefined): number {
  return Math.round(Number(/VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))?.[1]) / 1024);
}

/** Empty once the process has ended, as Postgres's helpers do at any time. */
function processFile(pid: number | undefined, name: string): string {
  try {
    return readFileSync(`/proc/${pid}/${name}`, 'utf8');
  } catch (error) {
    if (['ENOENT', 'ESRCH'].includes((error as NodeJS.ErrnoException).code ?? '')) return '';
    throw error;
  }
}

function withChildren(pid: number | undefined): (number | undefined)[] {
  const children = processFile(pid, `task/${pid}/children`).split(' ').filter(Boolean).map(Number);
  return [pid, ...children.flatMap(withChildren)];
}

/** CPU of a process and of its children, live and ended. */
export function cpuSeconds(pid: number | undefined): number {
  const ticks = withChildren(pid).flatMap(
    (one) => processFile(one, 'stat').split(') ')[1]?.split(' ').slice(11, 15) ?? [],
  );
  return sum(ticks.map(Number)) / TICKS_A_SECOND;
}

/**
 * What a process and its children hold now. `data` is their private memory, and their shared memory once. `code` is the
 * most that one of them holds of mapped files, which the kernel can take back.
 */
export function heldMegabytes(pid: number | undefined): { data: number; code: number } {
  const read = (file: string, field: string): number[] =>
    withChildren(pid).map((one) =>
      sum(
        Array.from(
          processFile(one, file).matchAll(new RegExp(`^${field}:\\s*(\\d+)`, 'gm')),
          (match) => Number(match[1]) / 1024,
        ),
      ),
    );
  return { data: sum(read('smaps_rollup', 'Pss_(?:Anon|Shmem)')), code: Math.max(...read('status', 'RssFile')) };
}

/** Repeats a measurement, with pauses, until `work` ends. */
export async function during<Value>(
  work: Promise<unknown>,
  pauseMs: number,
  measure: () => Value | Promise<Value>,
): Promise<Value[]> {
  let isOver = false;
  const ended = work.finally(() => {
    isOver = true;
  });
  const values: Value[] = [];
  for (; !isOver; await Promise.race([sleep(pauseMs), ended])) values.push(await measure());
  return values;
}

export async function secondsOf(work: () => Promise<unknown>): Promise<number> {
  const startMs = performance.now();
  await work();
  return (performance.now() - startMs) / 1000;
}

export function duration(seconds: number): string {
  return seconds < 1 ? `${Math.round(seconds * 1000)} ms` : `${seconds.toFixed(2)} s`;
}

export function progress(step: string): void {
  console.error(`${new Date().toISOString().slice(11, 19)} ${step}`);
}
