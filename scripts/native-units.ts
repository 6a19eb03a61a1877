import { existsSync, mkdirSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { NATIVE_ROOT } from './native-toolchain.ts';

const SOURCE_START = '#line 1 ';

/** Leaves an equal file alone, so that what was built from it stays up to date. */
export function writeIfChanged(path: string, text: string): void {
  if (existsSync(path) && readFileSync(path, 'utf8') === text) return;
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(`${path}.${process.pid}`, text);
  renameSync(`${path}.${process.pid}`, path);
}

/**
 * Joins the sources of each folder of agent/native into one file in `destination`, and returns those files. Most of a
 * compiler's time goes to the standard headers, which it then reads once a folder. The text is copied, not included,
 * because some warnings are given only for the main file.
 */
export function writeUnits(sources: string[], destination: string): string[] {
  return [...new Set(sources.map(dirname))].map((folder) => {
    const unit = join(destination, `${basename(join(NATIVE_ROOT, folder))}.cpp`);
    const paths = sources.filter((source) => dirname(source) === folder).map((source) => join(NATIVE_ROOT, source));
    writeIfChanged(unit, paths.map((path) => `${SOURCE_START}${JSON.stringify(path)}\n${readFileSync(path)}`).join(''));
    return unit;
  });
}

/** Turns each `UNIT:LINE` in a tool's output into the source's own path and line. */
export function withSourcePlaces(output: string, unit: string): string {
  const lines = readFileSync(unit, 'utf8').split('\n');
  const placeOf = (line: number): string => {
    const start = lines.slice(0, line).findLastIndex((text) => text.startsWith(SOURCE_START));
    return `${JSON.parse(lines[start].slice(SOURCE_START.length))}:${line - start - 1}`;
  };
  const [before, ...places] = output.split(`${unit}:`);
  return before + places.map((rest) => rest.replace(/^\d+/, (line) => placeOf(Number(line)))).join('');
}
