import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { packagePath } from '../runtime/package.ts';

/** From the top down. Folders on one line may not import each other. */
const LAYERS = [
  ['cli'],
  ['web'],
  ['services/query', 'services/ingest', 'services/worker'],
  ['agent/host'],
  ['runtime'],
  ['store'],
  ['profile'],
  ['proto'],
];

const folderOf = (path) => LAYERS.flat().find((folder) => path.startsWith(`${folder}/`));
const depthOf = (folder) => LAYERS.findIndex((layer) => layer.includes(folder));

test('imports point down the layers', () => {
  const files = LAYERS.flat().flatMap((folder) =>
    readdirSync(packagePath(folder), { recursive: true }).map((file) => join(folder, file)),
  );
  const imports = files
    .filter((file) => /(?<!\.test)\.tsx?$/.test(file))
    .flatMap((file) =>
      Array.from(readFileSync(packagePath(file), 'utf8').matchAll(/(?:from |import\()'(\.[^']+)'/g), ([, to]) => [
        file,
        join(dirname(file), to),
      ]),
    )
    .filter(([from, to]) => folderOf(to) && folderOf(to) !== folderOf(from));
  expect(imports.length).toBeGreaterThan(100);
  expect(imports.filter(([from, to]) => depthOf(folderOf(to)) <= depthOf(folderOf(from)))).toEqual([]);
});
