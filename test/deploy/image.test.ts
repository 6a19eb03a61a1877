import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { packagePath } from '../../runtime/package.ts';

const read = (name: string) => readFileSync(packagePath(name), 'utf8');

test("the image's build is given every source that a release is made from", () => {
  const given = Array.from(read('.dockerignore').matchAll(/^!(.*)$/gm), ([, path]) => `${path}/`);
  const needed: string[] = [
    ...JSON.parse(read('package.json')).files,
    ...JSON.parse(read('tsconfig.json')).include.filter((path) => path !== 'bench'),
  ];
  const sources = needed.filter((path) => !/^(build|dist)\b/.test(path));
  expect(sources.filter((path) => !given.some((folder) => `${path}/`.startsWith(folder)))).toEqual([]);
});
