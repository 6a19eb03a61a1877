import { expect } from 'vitest';
import { deliver } from '../host/support.ts';
import type { Jdk } from '../support/jvm.ts';
import { temporaryFolder } from '../support/process.ts';
import { startProfiled } from './profiled-run.ts';

const EXIT = '-XX:+ExitOnOutOfMemoryError';
const CRASH = '-XX:+CrashOnOutOfMemoryError';

const ENDINGS: { cause: string; status: number | string; how: string; flags?: string[]; signal?: NodeJS.Signals }[] = [
  { cause: 'exited', status: 3, how: 'exit', flags: [EXIT] },
  { cause: 'stopped', status: 143, how: 'wait', signal: 'SIGTERM' },
  { cause: 'killed', status: 'SIGKILL', how: 'wait', signal: 'SIGKILL' },
  { cause: 'exited_after_exception', status: 1, how: 'throw' },
  { cause: 'exited_after_out_of_memory', status: 1, how: 'fillHeap' },
  { cause: 'out_of_memory', status: 3, how: 'fillHeap', flags: [EXIT] },
  { cause: 'out_of_memory', status: 'SIGABRT', how: 'fillHeap', flags: [CRASH, '-XX:ErrorFile=%p%%.log'] },
  { cause: 'crashed', status: 'SIGABRT', how: 'crash' },
];

/** Each way to end keeps its exit status, and reaches the server with its cause. */
export async function expectTrueExitCauses(jdk: Jdk): Promise<void> {
  const spool = temporaryFolder();
  for (const [index, { status, how, flags = [], signal }] of ENDINGS.entries()) {
    const jvm = await startProfiled(spool, {
      jdk,
      wrapper: ['prlimit', '--core=0'],
      agent: `service=ending-${index}`,
      jvmArgs: ['-Xmx16m', '-XX:TieredStopAtLevel=1', ...flags],
      command: ['Endings', how],
    });
    await jvm.printed('started');
    expect(await (signal ? jvm.stop(signal) : jvm.exited), how).toBe(status);
    if (status !== 1) continue;
    expect([jvm.stdout, jvm.stderr]).toEqual(['started\n', expect.stringMatching(/^Exception in thread "main" java/)]);
  }
  const { exits } = (await deliver(spool)).ingest;
  expect(exits.map(({ service, lossCause }) => `${service} ${lossCause}`).sort()).toEqual(
    ENDINGS.map(({ cause }, index) => `ending-${index} ${cause}`),
  );
}
