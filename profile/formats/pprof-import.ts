import { basename } from 'node:path';
import { ProfileBuilder } from '../builder.ts';
import { UserError } from '../errors.ts';
import { groupBy } from '../lists.ts';
import { classTag, FRAME_KINDS, type FrameKind, MAX_STACK_DEPTH, marker, threadTag } from '../model.ts';
import { threadPool } from '../normalise.ts';
import { PairTable } from '../pair-table.ts';
import { isSnapshot } from '../profile-types.ts';
import { importedFunction } from './frame-names.ts';
import type { ImportedFile, TypedProfile } from './imported.ts';
import { type Pprof, type PprofFunction, type PprofLocation, type PprofSample, readPprof } from './pprof-read.ts';
import { type TypeRecipe, typeRecipes } from './pprof-types.ts';
import { SampleTagSets, tagsOfLabels } from './sample-tags.ts';

const THREAD_LABELS = ['thread', 'thread_name', 'thread name', 'thread.name'];
/** How async-profiler writes the name of a thread in OTLP. */
const BRACKETED_THREAD = /^\[(.*) tid=\d{1,10}\]$/s;

export const NEGATIVE_VALUES = 'it has negative values, as a difference of two profiles does. Import each side';

/** Our agent and our exports name a frame's kind in its mapping, as in `[java]`. */
function kindOf(mapping: string | undefined): FrameKind | undefined {
  return FRAME_KINDS.find((name) => mapping === `[${name}]`);
}

/** Builds the profile of one type. */
class TypeImport {
  readonly builder = new ProfileBuilder();
  /** Go's heap profile over some seconds has sound allocations, but only the change of what is in use. */
  isChangeOfSnapshot = false;
  readonly tagSets = new SampleTagSets();
  /** Pairs of a stack and a set of tags, with the samples and the weight of each. */
  private readonly entries = new PairTable();
  private readonly counts: number[] = [];
  private readonly weights: number[] = [];
  private readonly functionIndexes = new Map<PprofFunction | string, number>();

  constructor(
    readonly recipes: TypeRecipe[],
    private readonly locations: PprofLocation[],
  ) {}

  add({ locations, values, labels }: PprofSample, { type, valueIndex, countIndex, scale, period }: TypeRecipe): void {
    if (values[valueIndex] < 0) {
      if (!isSnapshot(type)) throw new UserError(NEGATIVE_VALUES);
      this.isChangeOfSnapshot = true;
    }
    if (values[valueIndex] <= 0) return;

    // Gathered leaf first and line before function, then reversed. One frame too many has the builder mark the cut.
    const frames: number[] = [];
    // In another tool's file, a label of this name may mean anything.
    const className = labels.get('class');
    if (typeof className === 'string' && className !== '' && kindOf(this.locations[locations[0]]?.mapping)) {
      frames.push(0, this.builder.functionIndex(classTag(className)));
    }
    for (const index of locations) {
      const { lines, mapping } = this.locations[index];
      if (lines.length === 0) frames.push(0, this.builder.functionIndex(marker(`[${basename(mapping) || 'unknown'}]`)));
      for (const { function: source, line } of lines.slice(0, MAX_STACK_DEPTH + 1))
        frames.push(line, this.indexOf(source, mapping));
      if (frames.length > MAX_STACK_DEPTH * 2) break;
    }
    const thread = THREAD_LABELS.map((key) => labels.get(key)).find((name) => typeof name === 'string' && name !== '');
    if (thread !== undefined) frames.push(0, this.threadIndex(String(thread)));

    const weight = values[valueIndex] * scale;
    const count = countIndex >= 0 ? Math.max(0, values[countIndex]) : period > 1 ? Math.ceil(weight / period) : 1;
    const stack = this.builder.add(frames.reverse(), count, weight);
    const entry = this.entries.intern(stack, labels.size > 0 ? this.tagSets.numberOf(tagsOfLabels(labels, type)) : 0);
    this.counts[entry] = (this.counts[entry] ?? 0) + count;
    this.weights[entry] = (this.weights[entry] ?? 0) + weight;
  }

  finish(): TypedProfile {
    const [{ type, unit, period }] = this.recipes;
    const { counts, weights, entries, tagSets } = this;
    const typed = { type, unit, period, profile: this.builder.profile };
    if (tagSets.sets.length === 1) return typed;
    const [stacks, ofEntries] = [entries.firsts, entries.seconds].map((column) => column.subarray(0, entries.size));
    return { ...typed, entries: { stacks, counts, weights, tagSets: ofEntries }, tagSets: tagSets.sets };
  }

  private indexOf(source: PprofFunction, mapping: string): number {
    let index = this.functionIndexes.get(source);
    if (index === undefined) {
      index = this.builder.functionIndex(
        importedFunction(source.name || source.systemName, source.file, kindOf(mapping)),
      );
      this.functionIndexes.set(source, index);
    }
    return index;
  }

  private threadIndex(thread: string): number {
    const index =
      this.functionIndexes.get(thread) ??
      this.builder.functionIndex(threadTag(threadPool(BRACKETED_THREAD.exec(thread)?.[1] ?? thread)));
    this.functionIndexes.set(thread, index);
    return index;
  }
}

/** Turns an uncompressed pprof file from any tool into a profile for each of its sample types. */
export function importPprof(bytes: Uint8Array): ImportedFile {
  return importDecodedPprof(readPprof(bytes));
}

export function importDecodedPprof(pprof: Pprof): ImportedFile {
  const { recipes, warnings } = typeRecipes(pprof);
  const ofTypes = groupBy(recipes, ({ type }) => type).values();
  const imports = Array.from(ofTypes, (ofType) => new TypeImport(ofType, pprof.locations));
  for (const sample of pprof.samples())
    for (const typeImport of imports) for (const recipe of typeImport.recipes) typeImport.add(sample, recipe);
  const all = imports.map((typeImport) => typeImport.finish());
  const hasChanges = imports.some(({ isChangeOfSnapshot }) => isChangeOfSnapshot);
  const leftOut = all.filter(({ type }) => hasChanges && isSnapshot(type));
  const profiles = all.filter((one) => !leftOut.includes(one));
  return {
    format: 'pprof',
    startMs: Math.max(0, pprof.startMs),
    durationMs: Math.max(0, pprof.durationMs),
    profiles,
    skipped: leftOut.map(({ type }) => ({ type, reason: 'It holds changes, not what was there at a moment.' })),
    warnings: [...warnings, ...new Set(imports.flatMap(({ tagSets }) => tagSets.warnings))],
  };
}
