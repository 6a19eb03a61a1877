import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { pino } from 'pino';
import { expect, onTestFinished, test, vi } from 'vitest';
import type { Jvm } from '../discovery/inspect.ts';
import { Folder } from '../folder.ts';
import { RunRecords } from '../spool/records.ts';
import { type AttachOutcome, attachAgent } from './attach.ts';
import { Attacher } from './attacher.ts';
import { AttachTurns } from './turns.ts';

vi.mock('./attach.ts');
vi.mock('./obstacles.ts');
vi.mock('../discovery/proc.ts', () => ({
  ageMs: () => 60_000,
  isRunning: () => true,
  processKey: ({ pid }: Jvm) => `${pid}`,
}));

const SURVIVED = { failure: '', mayRetry: false };
const jvms = (...services: string[]) => services.map((service, i) => ({ service, pid: i + 1 }) as Jvm);

/** Each attach is loaded at once, and is then watched until the test gives its outcome. */
function scene() {
  const path = mkdtempSync(join(tmpdir(), 'fleetflame.test.'));
  onTestFinished(() => rmSync(path, { recursive: true }));
  const log = pino({ enabled: false });
  const watched = new Map<number, (outcome: AttachOutcome) => void>();
  vi.mocked(attachAgent).mockImplementation(({ pid }, _, onLoaded) => {
    queueMicrotask(() => onLoaded?.());
    return new Promise((resolve) => watched.set(pid, resolve));
  });
  const request = vi.fn(async () => '');
  const holdReason = vi.fn(() => '');
  const start = () =>
    new Attacher({
      spools: [],
      attachOptions: '',
      records: new RunRecords(Folder.open(path), log),
      turns: new AttachTurns(Folder.open(path), request, log),
      holdReason,
      log,
      onChange: () => {},
    });
  const attached = () => nextTurn().then(() => [...watched.keys()]);
  return { start, watched, attached, request, holdReason };
}

test("a service's next JVM waits until the last has survived, and other services do not", async () => {
  const { start, watched, attached } = scene();
  const attacher = start();
  attacher.attachTo(jvms('a', 'a', 'b'));
  expect(await attached()).toEqual([1, 3]);
  attacher.attachTo(jvms('a', 'a', 'b'));
  expect(await attached()).toEqual([1, 3]);
  watched.get(1)?.(SURVIVED);
  expect(await attached()).toEqual([1, 3, 2]);
});

test('a stop also holds for a JVM that was waiting for its turn', async () => {
  const { start, attached, request, holdReason } = scene();
  const attacher = start();
  attacher.attachTo(jvms('a'));
  holdReason.mockReturnValue('stopped');
  expect(await attached()).toEqual([]);
  expect(request).toHaveBeenLastCalledWith({ service: 'a', endsTurn: true });
  holdReason.mockReturnValue('');
  attacher.retry();
  expect(await attached()).toEqual([1]);
});

test('a death that the server has not confirmed holds across a restart, and is reported until it has', async () => {
  const { start, watched, attached, request } = scene();
  start().attachTo(jvms('a', 'a'));
  await attached();
  request.mockImplementation(async ({ death } = {}) => (death ? 'away' : ''));
  watched.get(1)?.({ failure: 'It died', mayRetry: false, death: { cause: 'It crashed' } });
  expect(await attached()).toEqual([1]);

  const restarted = start();
  const [, second] = jvms('a', 'a');
  restarted.attachTo([second]);
  expect(await attached()).toEqual([1]);
  expect(restarted.waitReason(second)).toMatch(/JVM 1 of this service died/);

  request.mockClear().mockResolvedValue('');
  for (const _ of [1, 2]) {
    restarted.attachTo([]);
    await nextTurn();
  }
  expect(request.mock.calls).toEqual([[{ service: 'a', endsTurn: true, death: { pid: 1, evidence: 'It crashed.' } }]]);
});
