import { existsSync, readFileSync } from 'node:fs';

const TICKS_A_SECOND = 100;

export function peakMegabytes(pid: number | undefined): number {
  return Math.round(Number(/VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))?.[1]) / 1024);
}

/** CPU of a process and of its children, live and ended. */
export function cpuSeconds(pid: number | undefined): number {
  if (!existsSync(`/proc/${pid}`)) return 0;
  const ticks = readFileSync(`/proc/${pid}/stat`, 'utf8').split(') ')[1].split(' ').slice(11, 15).map(Number);
  const children = readFileSync(`/proc/${pid}/task/${pid}/children`, 'utf8').split(' ').filter(Boolean).map(Number);
  return children.reduce((total, child) => total + cpuSeconds(child), ticks.reduce((a, b) => a + b) / TICKS_A_SECOND);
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
