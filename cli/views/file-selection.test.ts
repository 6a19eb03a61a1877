import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { readWholeSpool } from '../../agent/host/spool/whole-spool.ts';
import { writeRunFile } from '../../profile/formats/run-file.ts';
import { MadeUpRun, windowFile } from '../../test/host/made-up-run.ts';
import { temporaryFolder } from '../../test/support/process.ts';
import { diffFiles } from '../diff/diff-files.ts';
import { refuseFile } from './profile-sources.ts';
import { Question } from './question.ts';
import { top } from './top.ts';
import { exportCommand } from './write-export.ts';

const folder = temporaryFolder();
const recorded = join(folder, 'run.pb');
const url = 'http://127.0.0.1:1';
const samples = [
  { frames: ['shop.Pool.take'], count: 700, labels: { thread_state: 'idle' } },
  { frames: ['shop.Cart.add'], count: 200, labels: { thread_state: 'io', endpoint: 'GET /cart' } },
  { frames: ['shop.Cart.add'], count: 100, labels: { thread_state: 'running' } },
];
const run = new MadeUpRun(folder);
run.publish('0.wall.pprof', windowFile(samples, 1e12, [], 1000, 'wall'));
run.publish('0.cpu.pprof', windowFile([{ frames: ['shop.Cart.add'], count: 100 }], 1e12));
const { profiles } = readWholeSpool(folder);
writeFileSync(recorded, writeRunFile({ startMs: 1e12, durationMs: 1000, profiles }, { jvms: 1, exitCode: 0 }, []));

/** The seconds of each row. */
async function rowsOf(query: string, flags = {}) {
  const { answer } = await top(new Question(query, { url, file: [recorded], sort: 'self', limit: 9, ...flags }));
  return Object.fromEntries(answer.functions.map(({ name, self }) => [name, self / 1e9]));
}

test('a recorded file keeps its tags, to select and to group by', async () => {
  expect(await rowsOf('wall', { by: 'thread_state' })).toEqual({ idle: 7, io: 2, running: 1 });
  expect(await rowsOf('wall', { by: 'endpoint' })).toEqual({ 'GET /cart': 2, '[no endpoint]': 1 });
  expect(await rowsOf('wall{endpoint="GET /cart"}')).toEqual({ 'shop.Cart.add': 2 });
  await expect(rowsOf('wall{host="a"}')).rejects.toThrow('Leave out host="a"');
});

test("idle threads are left out of a file's wall time, and a note says so", async () => {
  expect(await rowsOf('wall')).toEqual({ 'shop.Cart.add': 3 });
  expect(await rowsOf('wall', { idle: true })).toEqual({ 'shop.Pool.take': 7, 'shop.Cart.add': 3 });
  const question = new Question('wall', { url, file: [recorded] });
  await question.openFiles();
  const printed = vi.spyOn(console, 'error').mockImplementation(() => {});
  question.present({ answer: {}, print() {} });
  expect(printed).toHaveBeenCalledWith(expect.stringContaining('Leaves out 7.00 s of idle threads'));
});

test("a file's tags reach its export as pprof", async () => {
  const output = join(folder, 'exported.pb.gz');
  await exportCommand('wall', { url, file: [recorded], format: 'pprof', output });
  expect(await rowsOf('wall', { file: [output], by: 'thread_state' })).toEqual({ idle: 7, io: 2, running: 1 });
});

test("a comparison of one thread state still shows each run's CPU", async () => {
  const later = join(folder, 'later.pb');
  writeFileSync(later, writeRunFile({ startMs: 2e12, durationMs: 1000, profiles }, { jvms: 1, exitCode: 0 }, []));
  const { query, runs } = await diffFiles([recorded], [later], { query: 'wall{thread_state="io"}' });
  expect(query.total).toBe(2e9);
  expect(runs?.measures[0]).toMatchObject({ name: 'CPU without the JIT', query: 1e9 });
});

test('a file with no time of its own is not taken for two runs', async () => {
  const path = join(folder, 'stacks.txt');
  writeFileSync(path, 'main;work 10\n');
  await expect(diffFiles([path], [path], { query: 'cpu' })).rejects.toThrow('given twice');
});

test('a path is never taken for a question to a server', async () => {
  await expect(top(new Question('absent.pb.gz', { url }))).rejects.toThrow('absent.pb.gz: There is no such file');
  expect(() => refuseFile(recorded)).toThrow('reads no files');
  expect(refuseFile('cpu{endpoint="GET /cart"}')).toBeUndefined();
});
