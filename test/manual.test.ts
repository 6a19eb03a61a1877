import { readdirSync, readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { packagePath } from '../runtime/package.ts';

const SOURCE_FOLDERS = ['agent/host', 'agent/native', 'cli', 'profile', 'runtime', 'services', 'store'];

const read = (path) => readFileSync(packagePath(path), 'utf8');

test('each message that troubleshooting quotes stands in the source', () => {
  const sources = SOURCE_FOLDERS.flatMap((folder) =>
    readdirSync(packagePath(folder), { recursive: true })
      .filter((file) => /\.(ts|cpp|h)$/.test(file) && !/(^|[/._])tests?[/._]/.test(file))
      .map((file) => read(`${folder}/${file}`)),
  );
  const firstCells = read('docs/troubleshooting.md').match(/^\| `[^|]+/gm);
  const messages = firstCells.flatMap((cell) => cell.match(/`[^`]+`/g)).map((code) => code.slice(1, -1));
  const stands = (message) => sources.some((source) => message.split('…').every((part) => source.includes(part)));
  expect(messages.length).toBeGreaterThan(50);
  expect(messages.filter((message) => !stands(message))).toEqual([]);
});
