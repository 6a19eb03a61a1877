import { ProfileBuilder } from '../builder.ts';
import { quote, UserError } from '../errors.ts';
import { BUILT_IN_UNITS, MAX_NAME_LENGTH, MAX_STACK_DEPTH, type Profile } from '../model.ts';
import { importedClassLeaf, importedFunction } from './frame-names.ts';
import type { ImportedFile } from './imported.ts';
import { DEFAULT_RATE_HZ } from './imported.ts';

const MAX_LINE_LENGTH = 4 * MAX_STACK_DEPTH * MAX_NAME_LENGTH;
/** The types that only other tools' profiles bring, and that are not counts. */
export const FOREIGN_UNITS: ReadonlyMap<string, string> = new Map([
  ['inuse_space', 'bytes'],
  ['wait', 'nanoseconds'],
  ['block_delay', 'nanoseconds'],
]);
const COUNT = /^\d{1,19}(\.\d*)?$/;

function* linesOf(text: string): Generator<[line: string, number: number]> {
  const lineEnd = /\r\n?|\n|$/g;
  for (let start = 0, number = 1; start < text.length; number++) {
    const end = lineEnd.exec(text)?.index ?? text.length;
    yield [text.slice(start, end).trim(), number];
    start = lineEnd.lastIndex;
  }
}

/** Reads lines of `root;…;leaf count`. */
function readStacks(text: string, period: number, mayEndInClass: boolean): Profile {
  const builder = new ProfileBuilder();
  const functionIndexes = new Map<string, number>();
  if (!/[\r\n]/.test(text) && /\s\d+[A-Za-z_[]/.test(text)) {
    throw new UserError(
      'its line breaks seem to be missing. With curl, send it by --data-binary; or end it with a line break',
    );
  }
  const lineCounts = { all: 0, withTwoCounts: 0 };
  for (const [line, number] of linesOf(text)) {
    if (line === '') continue;
    if (line.length > MAX_LINE_LENGTH)
      throw new UserError(`line ${number} is longer than ${MAX_LINE_LENGTH} characters`, 'too-large');
    let countStart = line.length;
    while (countStart > 0 && !/\s/.test(line[countStart - 1])) countStart--;
    const countText = line.slice(countStart);
    // "# total 40" is a comment, but "#init;run 40" is a stack.
    if (/^#(\s|#|$)/.test(line) || (line.startsWith('#') && !(line.includes(';') && COUNT.test(countText)))) continue;
    if (countStart === 0 || !COUNT.test(countText)) {
      throw new UserError(
        `line ${number} ends in ${quote(countText)}, not in a count. Write each line as "main;work 42"`,
      );
    }

    lineCounts.all++;
    if (/\s\d+\s+$/.test(line.slice(Math.max(0, countStart - 40), countStart))) lineCounts.withTwoCounts++;
    const frames: number[] = [];
    const names = line.slice(0, countStart).split(';');
    const leafClass = mayEndInClass ? importedClassLeaf(names[names.length - 1].trim()) : undefined;
    if (leafClass) names[names.length - 1] = leafClass.name;
    for (const frame of names) {
      const name = frame.trim();
      if (name === '') continue;
      if (!functionIndexes.has(name)) functionIndexes.set(name, builder.functionIndex(importedFunction(name)));
      frames.push(functionIndexes.get(name) ?? 0, 0);
    }
    const weight = Math.round(Number(countText) * period);
    if (weight > 0) builder.add(frames, period > 1 ? Math.ceil(Number(countText)) : 1, weight);
  }
  if (lineCounts.all > 1 && lineCounts.withTwoCounts === lineCounts.all) {
    throw new UserError('every line ends in two counts, as in a differential. Import each side by itself');
  }
  return builder.profile;
}

/** For `cpu` and `wall`, or any timed type with a rate, counts are samples. Otherwise they are in the type's unit. */
export function importCollapsed(text: string, type = 'cpu', rateHz?: number): ImportedFile {
  const unit = BUILT_IN_UNITS.get(type) ?? FOREIGN_UNITS.get(type) ?? (rateHz ? 'nanoseconds' : 'count');
  if (rateHz && unit !== 'nanoseconds') throw new UserError(`the type ${type} is in ${unit}, so it takes no rate`);
  const isSampled = rateHz !== undefined || type === 'cpu' || type === 'wall';
  const period = isSampled ? 1e9 / (rateHz ?? DEFAULT_RATE_HZ) : 1;
  const profile = readStacks(text, period, /^(alloc|lock|inuse_|live)/.test(type));
  return {
    format: 'collapsed',
    startMs: 0,
    durationMs: 0,
    profiles: [{ type, unit, period: Math.round(period), profile }],
    skipped: [],
  };
}
