import { readFileSync, statSync } from 'node:fs';
import { CallTree, ROOT } from '../../profile/call-tree.ts';
import { messageOf, UserError } from '../../profile/errors.ts';
import { type ImportedFile, MAX_IMPORT_BYTES } from '../../profile/formats/imported.ts';
import { readPprof } from '../../profile/formats/pprof-read.ts';
import { type RunFacts, readRunComments } from '../../profile/formats/run-file.ts';
import type { FrameTable } from '../../profile/frame-table.ts';
import { isTag, sum } from '../../profile/model.ts';
import { FUNCTION_ADVICE, isFunctionName, NearestNames } from '../../profile/nearest.ts';
import { parseQuery } from '../../profile/selector.ts';
import { readUpload, unzipped } from '../../services/ingest/read-upload.ts';
import type { Scope } from '../../store/selection/scope.ts';

/** Flags that only a server can honour. */
const SERVER_FLAGS = [
  'from',
  'to',
  'at',
  'base',
  'baseFrom',
  'baseTo',
  'requests',
  'baseRequests',
  'warmUp',
  'per',
  'links',
];

export type ProfileFile = ImportedFile & { path: string; run?: RunFacts };

/** The type that a query of files names. */
export function typeInFiles(query: string, flags: object): string {
  const misplaced = SERVER_FLAGS.find((name) => name in flags)?.replace(
    /[A-Z]/,
    (letter) => `-${letter.toLowerCase()}`,
  );
  if (misplaced) throw new UserError(`--${misplaced} is for a server, and files are read whole. Leave it out.`);
  const { type, matchers } = parseQuery(query);
  if (matchers.length > 0) throw new UserError(`Files have no labels to select by. Give only the type: ${type}.`);
  return type;
}

/** Reads whatever `import` takes. */
export function readProfileFile(path: string): ProfileFile {
  try {
    const stats = statSync(path, { throwIfNoEntry: false });
    if (!stats?.isFile()) throw new UserError('There is no such file.');
    if (stats.size > MAX_IMPORT_BYTES) throw new UserError(`It is larger than ${MAX_IMPORT_BYTES >> 20} MB.`);
    const bytes = readFileSync(path);
    const file = readUpload(bytes, { service: '' });
    const run = file.format === 'pprof' ? readRunComments(readPprof(unzipped(bytes)).comments).run : undefined;
    return { ...file, path, run };
  } catch (error) {
    throw new UserError(`${path}: ${messageOf(error)}`);
  }
}

/** The unit that these files have a type in. Throws unless one has the type. */
export function unitIn(files: ProfileFile[], type: string): string {
  const profiles = files.flatMap((file) => file.profiles);
  const units = [...new Set(profiles.filter((profile) => profile.type === type).map(({ unit }) => unit))];
  if (units.length > 1) throw new UserError(`The files have ${type} in ${units.join(' and ')}, which do not add up.`);
  if (units.length === 1) return units[0];
  const held = [...new Set(profiles.map((profile) => profile.type))].sort();
  const paths = files.map(({ path }) => path).join(', ');
  const { names } = new NearestNames(type).add(held);
  throw new UserError(`There is no ${type} in ${paths}. Name one of: ${held.join(', ')}.`, 'not-found', names);
}

/** Throws unless one of the files has the function, in any type. */
export function checkFunctionIn(files: ProfileFile[], name: string | undefined): void {
  if (!isFunctionName(name)) return;
  const functions = files.flatMap(({ profiles }) => profiles.flatMap(({ profile }) => profile.functions));
  const names = new Set(functions.filter(({ kind }) => !isTag(kind)).map((info) => info.name));
  if (!names.has(name)) throw new NearestNames(name).add(names).error('function', FUNCTION_ADVICE);
}

/** The stacks of one type in some files, added up, with tags as frames. */
export function stacksIn(
  files: ProfileFile[],
  type: string,
  table: FrameTable,
  withLines: boolean,
): { tree: CallTree; samples: number } {
  const tree = new CallTree();
  let samples = 0;
  for (const { profile } of files.flatMap((file) => file.profiles).filter((typed) => typed.type === type)) {
    const keys = profile.functions.map((info) => table.keyOf(info));
    for (const [index, stack] of profile.stacks.entries()) {
      let node = ROOT;
      for (let i = 0; i < stack.length; i += 2)
        node = tree.child(node, withLines ? table.keyOf(profile.functions[stack[i]], stack[i + 1]) : keys[stack[i]]);
      tree.addSelf(node, profile.weights[index]);
    }
    samples += sum(profile.counts);
  }
  return { tree, samples };
}

/** What an answer says of itself, as far as files tell. */
export function scopeOf(files: ProfileFile[], type: string, unit: string): Scope {
  const range = {
    fromMs: Math.min(...files.map(({ startMs }) => startMs)),
    toMs: Math.max(...files.map(({ startMs, durationMs }) => startMs + durationMs)),
  };
  const warnings = files.flatMap(({ path, warnings = [] }) => warnings.map((warning) => `${path}: ${warning}`));
  return { type, unit, range, warnings, services: [], setups: [], losses: [] };
}
