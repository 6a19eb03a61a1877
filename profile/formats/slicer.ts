import { UserError } from '../errors.ts';
import type { Labels } from '../labels.ts';
import type { Profile, StackTable } from '../model.ts';
import { PairTable, withRoom } from '../pair-table.ts';
import { WINDOW_MS } from '../time.ts';
import type { Slice } from './imported.ts';

/** From ten seconds to 30, a minute, 2, 10 and 30 minutes and an hour; then the step doubles. */
const STEP_FACTORS = [3, 2, 2, 5, 3, 2];
/** Past either, the step widens. An entry is one stack in one slice. */
const TARGET_ENTRIES = 1_000_000;
const TARGET_SLICES = 10_000;
/** Past either with no step left to widen, the profile is refused. */
const MAX_ENTRIES = 2_000_000;

/** Adds up one type's samples by time, label set and stack, in steps as fine as bounded memory allows. */
export class Slicer {
  private stepMs = WINDOW_MS;
  private widenings = 0;
  /** Pairs of a step and a label set. */
  private slices = new PairTable();
  /** Pairs of a stack and a set of tags. Where a stack is asked for below, such a pair stands as `~index`. */
  private readonly tagged = new PairTable();
  /** Pairs of a slice and a stack. */
  private entries = new PairTable();
  /** The count and the weight of each entry. */
  private sums = new Float64Array();
  /** For each stack, one more than its latest entry. Its next sample is usually of the same slice. */
  private latestEntries = new Int32Array();

  constructor(private readonly durationMs: number) {}

  /** A short rest at the end belongs to the last step. */
  private get stepCount(): number {
    return Math.max(1, Math.round(this.durationMs / this.stepMs));
  }

  add(offsetMs: number, labelSet: number, stack: number, count: number, weight: number, tagSet = 0): void {
    this.put(offsetMs, labelSet, tagSet === 0 ? stack : ~this.tagged.intern(stack, tagSet), count, weight);
    this.fit();
  }

  /** Makes a slice for each of these times, even if it gets no sample. */
  cover(offsetsMs: number[], labelSet: number): void {
    for (const offsetMs of offsetsMs) {
      this.slices.intern(this.stepAt(offsetMs), labelSet);
      this.fit();
    }
  }

  /** How many of `count` samples, `gapMs` apart from `offsetMs` on, are in the same step as the first. */
  countInStep(offsetMs: number, gapMs: number, count: number): number {
    const step = this.stepAt(offsetMs);
    if (step === this.stepCount - 1 || !(gapMs > 0)) return count;
    return Math.min(count, Math.max(1, Math.ceil(((step + 1) * this.stepMs - offsetMs) / gapMs)));
  }

  /** The profile holds only those of the table's stacks that have samples here. */
  finish(table: StackTable, labelSets: Labels[]): { profile: Profile; slices: Slice[] } {
    const profile: Profile = { functions: table.functions, stacks: [], counts: [], weights: [] };
    const ownIndexes = new Int32Array(table.stacks.length).fill(-1);
    const sizes = new Int32Array(this.slices.size);
    for (let entry = 0; entry < this.entries.size; entry++) sizes[this.entries.firsts[entry]]++;
    const slices = Array.from(sizes, (size, slice) => {
      const step = this.slices.firsts[slice];
      const offsetMs = step * this.stepMs;
      const durationMs = step === this.stepCount - 1 ? this.durationMs - offsetMs : this.stepMs;
      const columns = { stacks: new Int32Array(size), counts: new Float64Array(size), weights: new Float64Array(size) };
      const tagSets = this.tagged.size > 0 ? new Int32Array(size) : undefined;
      return { offsetMs, durationMs, labels: labelSets[this.slices.seconds[slice]], ...columns, tagSets };
    });
    for (let entry = 0; entry < this.entries.size; entry++) {
      const slice = this.entries.firsts[entry];
      const key = this.entries.seconds[entry];
      const stack = key < 0 ? this.tagged.firsts[~key] : key;
      if (ownIndexes[stack] < 0) {
        ownIndexes[stack] = profile.stacks.push(table.stacks[stack]) - 1;
        profile.counts.push(0);
        profile.weights.push(0);
      }
      const [own, position] = [ownIndexes[stack], --sizes[slice]];
      const { tagSets } = slices[slice];
      if (tagSets && key < 0) tagSets[position] = this.tagged.seconds[~key];
      slices[slice].stacks[position] = own;
      slices[slice].counts[position] = this.sums[2 * entry];
      slices[slice].weights[position] = this.sums[2 * entry + 1];
      profile.counts[own] += this.sums[2 * entry];
      profile.weights[own] += this.sums[2 * entry + 1];
    }
    return { profile, slices: slices.sort((a, b) => a.offsetMs - b.offsetMs) };
  }

  private stepAt(offsetMs: number): number {
    return Math.min(this.stepCount - 1, Math.max(0, Math.floor(offsetMs / this.stepMs)));
  }

  private put(offsetMs: number, labelSet: number, stack: number, count: number, weight: number): void {
    const slice = this.slices.intern(this.stepAt(offsetMs), labelSet);
    let entry = stack >= 0 && stack < this.latestEntries.length ? this.latestEntries[stack] - 1 : -1;
    if (entry < 0 || this.entries.firsts[entry] !== slice) {
      entry = this.entries.intern(slice, stack);
      this.sums = withRoom(this.sums, 2 * this.entries.size);
      this.latestEntries = withRoom(this.latestEntries, stack + 1);
      if (stack >= 0) this.latestEntries[stack] = entry + 1;
    }
    this.sums[2 * entry] += count;
    this.sums[2 * entry + 1] += weight;
  }

  private fit(): void {
    while (this.entries.size > TARGET_ENTRIES || this.slices.size > TARGET_SLICES) {
      if (this.stepCount > 1) this.widen();
      else if (this.entries.size <= MAX_ENTRIES && this.slices.size <= TARGET_SLICES) return;
      else throw new UserError('it has too many sets of labels for its stacks', 'too-large');
    }
  }

  private widen(): void {
    const { stepMs, slices, entries, sums } = this;
    this.stepMs *= STEP_FACTORS[this.widenings++] ?? 2;
    this.slices = new PairTable();
    this.entries = new PairTable();
    this.sums = new Float64Array();
    this.latestEntries.fill(0);
    for (let slice = 0; slice < slices.size; slice++)
      this.slices.intern(this.stepAt(slices.firsts[slice] * stepMs), slices.seconds[slice]);
    for (let entry = 0; entry < entries.size; entry++) {
      const slice = entries.firsts[entry];
      this.put(
        slices.firsts[slice] * stepMs,
        slices.seconds[slice],
        entries.seconds[entry],
        sums[2 * entry],
        sums[2 * entry + 1],
      );
    }
  }
}
