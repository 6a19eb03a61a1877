import { mkdtempSync, readFileSync, rmSync, statSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { basename, join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { NATIVE_ROOT } from './native-toolchain.ts';
import { withSourcePlaces, writeUnits } from './native-units.ts';

test("a folder's sources are joined once, and a place in the result leads back to its source", () => {
  const folder = mkdtempSync(join(tmpdir(), 'fleetflame-units-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const sources = ['base/files.cpp', 'options.cpp', 'base/text.cpp'];
  const units = writeUnits(sources, folder);
  expect(units.map((unit) => basename(unit))).toEqual(['base.cpp', 'native.cpp']);

  const [unit] = units;
  const { ino } = statSync(unit);
  writeUnits(sources, folder);
  expect(statSync(unit).ino).toBe(ino);

  const lastLine = (path: string) => readFileSync(path, 'utf8').trimEnd().split('\n').length;
  const [files, , text] = sources.map((source) => join(NATIVE_ROOT, source));
  expect(withSourcePlaces(`${unit}:2:5: error\n${unit}:${lastLine(unit)}:1: note`, unit)).toBe(
    `${files}:1:5: error\n${text}:${lastLine(text)}:1: note`,
  );
});
