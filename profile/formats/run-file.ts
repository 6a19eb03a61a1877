// The file of `fleetflame record` is a pprof profile: a column of counts, one for each type, and comments on the run.

import { FrameTable } from '../frame-table.ts';
import type { Recording } from './imported.ts';
import { type PprofRow, writePprofRows } from './pprof-write.ts';

const PREFIX = 'fleetflame.';

export interface RunFacts {
  jvms: number;
  exitCode: number;
}

export function writeRunFile(
  { startMs, durationMs, profiles }: Recording,
  run: RunFacts,
  warnings: string[],
): Uint8Array {
  const table = new FrameTable();
  // Other tools show the last column first.
  const columns = profiles.toSorted((a, b) => Number(a.type === 'cpu') - Number(b.type === 'cpu'));
  function* rows(): Generator<PprofRow> {
    for (const [column, { profile }] of columns.entries()) {
      for (const [index, stack] of profile.stacks.entries()) {
        const path: number[] = [];
        for (let i = stack.length - 2; i >= 0; i -= 2)
          path.push(table.keyOf(profile.functions[stack[i]], stack[i + 1]));
        yield [
          path,
          [profile.counts[index], ...columns.map((_, other) => (other === column ? profile.weights[index] : 0))],
        ];
      }
    }
  }
  const comments = [`jvms=${run.jvms}`, `exit_code=${run.exitCode}`, ...warnings.map((text) => `warning=${text}`)];
  return writePprofRows(rows(), table, {
    types: [{ type: 'samples', unit: 'count' }, ...columns],
    fromMs: startMs,
    toMs: startMs + durationMs,
    comments: comments.map((comment) => PREFIX + comment),
  });
}

/** What a file's comments say of its run, if `fleetflame record` wrote it. */
export function readRunComments(comments: string[]): { run?: RunFacts; warnings: string[] } {
  const valuesOf = (key: string): string[] =>
    comments.flatMap((text) => (text.startsWith(`${PREFIX}${key}=`) ? text.slice(text.indexOf('=') + 1) : []));
  const [jvms, exitCode] = ['jvms', 'exit_code'].map((key) => Number(valuesOf(key)[0]));
  return {
    run: jvms > 0 && exitCode >= 0 ? { jvms, exitCode } : undefined,
    warnings: valuesOf('warning').slice(0, 20),
  };
}
