import { readFileSync, statSync } from 'node:fs';
import { CallTree, ROOT } from '../../profile/call-tree.ts';
import { messageOf, UserError } from '../../profile/errors.ts';
import { type ImportedFile, MAX_IMPORT_BYTES, type TypedProfile } from '../../profile/formats/imported.ts';
import { readPprof } from '../../profile/formats/pprof-read.ts';
import { type RunFacts, readRunComments } from '../../profile/formats/run-file.ts';
import type { FrameTable } from '../../profile/frame-table.ts';
import type { Grouping } from '../../profile/grouping.ts';
import type { Labels } from '../../profile/labels.ts';
import { isTag, type Stack } from '../../profile/model.ts';
import { FUNCTION_ADVICE, isFunctionName, NearestNames } from '../../profile/nearest.ts';
import { parseQuery } from '../../profile/selector.ts';
import { type TagMatcher, tagMatchersOf } from '../../profile/tag-matchers.ts';
import { labelFrame, labelTag, type Tag, tagsMeantBy } from '../../profile/tags.ts';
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

export interface FileQuery {
  type: string;
  matchers: TagMatcher[];
}

export function queryOfFiles(query: string, flags: object): FileQuery {
  const misplaced = SERVER_FLAGS.find((name) => name in flags)?.replace(
    /[A-Z]/,
    (letter) => `-${letter.toLowerCase()}`,
  );
  if (misplaced) throw new UserError(`--${misplaced} is for a server, and files are read whole. Leave it out.`);
  const { type, matchers } = parseQuery(query);
  const ofLabel = matchers.find(({ label }) => !labelTag(label));
  if (ofLabel)
    throw new UserError(`Files have no labels to select by, only tags such as endpoint. Leave out ${ofLabel.text}.`);
  return { type, matchers: tagMatchersOf(matchers) };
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

function entriesOf({ profile, slices, entries }: TypedProfile): NonNullable<TypedProfile['entries']>[] {
  return slices ?? [entries ?? { ...profile, stacks: [...profile.stacks.keys()] }];
}

function isKept(tags: Labels, { tag, ids, matchesTag }: TagMatcher): boolean {
  return (ids ? tagsMeantBy(tag) : [tag]).some(({ name }) => matchesTag(tags[name] ?? ''));
}

/** The stacks that a query selects in some files, added up. Pools, classes and the tags of `splitBy` are frames. */
export function stacksIn(
  files: ProfileFile[],
  { type, matchers }: FileQuery,
  table: FrameTable,
  { lines = false, splitBy = [] }: { lines?: boolean; splitBy?: readonly Tag[] } = {},
): { tree: CallTree; samples: number } {
  const tree = new CallTree();
  let samples = 0;
  for (const typed of files.flatMap((file) => file.profiles).filter((each) => each.type === type)) {
    const { functions, stacks } = typed.profile;
    const keys = functions.map((info) => table.keyOf(info));
    const nodeOf = (stack: Stack): number => {
      let node = ROOT;
      for (let i = 0; i < stack.length; i += 2)
        node = tree.child(node, lines ? table.keyOf(functions[stack[i]], stack[i + 1]) : keys[stack[i]]);
      return node;
    };
    const nodes = new Int32Array(stacks.length);
    /** By set of tags: the keys that end its stacks, or nothing if it is left out. */
    const endings = (typed.tagSets ?? [{}]).map((tags) =>
      matchers.every((matcher) => isKept(tags, matcher))
        ? splitBy.flatMap((tag) => (tags[tag.name] ? table.keyOf(labelFrame(tag, tags[tag.name])) : []))
        : undefined,
    );
    for (const entries of entriesOf(typed)) {
      for (let entry = 0; entry < entries.stacks.length; entry++) {
        const ending = endings[entries.tagSets?.[entry] ?? 0];
        if (!ending) continue;
        const stack = entries.stacks[entry];
        nodes[stack] ||= nodeOf(stacks[stack]);
        const leaf = ending.reduce((node, key) => tree.child(node, key), nodes[stack]);
        tree.addSelf(leaf, entries.weights[entry]);
        samples += entries.counts[entry];
      }
    }
  }
  return { tree, samples };
}

/** What stacks must tell apart for a table's rows. */
export function detailFor(by: Grouping | undefined): { lines: boolean; splitBy: Tag[] } {
  return { lines: by === 'line', splitBy: [labelTag(by) ?? []].flat() };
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
