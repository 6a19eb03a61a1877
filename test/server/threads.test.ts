import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { expect, onTestFinished, test } from 'vitest';
import { ThreadPool } from '../../runtime/threads.ts';
import { temporaryFolder } from '../support/process.ts';

function poolOf(source: string) {
  const path = join(temporaryFolder(), 'thread.mjs');
  writeFileSync(path, source);
  const pool = new ThreadPool(pathToFileURL(path), {}, { threads: 1, tasksPerThread: 1 });
  onTestFinished(() => pool.stop());
  return pool;
}

test.each([
  ["import './gone.mjs';", 'gone.mjs'],
  ["throw new Error('broken at load');", 'broken at load'],
])('every call fails with the cause when the module is: %s', async (source, cause) => {
  const pool = poolOf(source);
  const fails = () => expect(pool.run('any', {})).rejects.toThrow(cause);
  await Promise.all([fails(), fails(), fails()]);
  await fails();
});

test('a thread that dies fails its own call, and the next call is served', async () => {
  const pool = poolOf("export default ({ name }) => (name === 'die' ? process.exit(1) : { value: name });");
  await expect(pool.run('die', {})).rejects.toThrow('exited');
  expect(await pool.run('next', {})).toBe('next');
});
