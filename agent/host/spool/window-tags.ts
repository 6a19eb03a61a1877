import { TagColumnBuilder } from '../../../profile/batch.ts';
import { storable } from '../../../profile/builder.ts';
import { PairTable } from '../../../profile/pair-table.ts';
import { LABEL_TAGS, MAX_TAG_LENGTH, storedId, type Tag, type TagColumn } from '../../../profile/tags.ts';
import type { PprofIndex } from './pprof-index.ts';

/** Numbers the sets of tags that a window's samples have as labels. The empty set is 0. */
export class WindowTags {
  /** The distinct values of all tags. */
  private readonly values: { tag: Tag; value: string }[] = [];
  /** (tag, string of the file), and for each its place among `values`, from 1, or 0 if it is no value. */
  private readonly labels = new PairTable();
  private readonly placesOfLabels: number[] = [];
  private readonly placesByText = new Map<string, number>();
  /** A set is (a smaller set, the place of one more value). Its number is one more than its entry here. */
  private readonly sets = new PairTable();
  /** For each tag, the place of the current sample's value. */
  private readonly current = LABEL_TAGS.map(() => 0);

  constructor(private readonly pprof: PprofIndex) {}

  addLabel(tag: Tag | undefined, string: number): void {
    if (!tag) return;
    const index = LABEL_TAGS.indexOf(tag);
    const label = this.labels.intern(index, string);
    this.placesOfLabels[label] ??= this.placeOf(tag, this.pprof.string(string, 4 * MAX_TAG_LENGTH));
    this.current[index] = this.placesOfLabels[label];
  }

  /** The set of the labels that were added since the last call. */
  endSample(): number {
    const { current } = this;
    let set = 0;
    for (let index = 0; this.values.length > 0 && index < current.length; index++) {
      if (current[index] > 0) set = this.sets.intern(set, current[index]) + 1;
      current[index] = 0;
    }
    return set;
  }

  /** Takes the set of each entry. */
  columns(sets: number[]): TagColumn[] {
    const columns = new Map<Tag, TagColumnBuilder>();
    for (let entry = 0; entry < sets.length; entry++) {
      for (let set = sets[entry]; set > 0; set = this.sets.firsts[set - 1]) {
        const { tag, value } = this.values[this.sets.seconds[set - 1] - 1];
        const column = columns.get(tag) ?? new TagColumnBuilder(tag, sets.length);
        columns.set(tag, column);
        column.places[entry] = column.placeOf(value);
      }
    }
    return [...columns.values()];
  }

  private placeOf(tag: Tag, text: string): number {
    const value = tag.idBytes ? storedId(tag, text) : storable(text, MAX_TAG_LENGTH);
    if (!value) return 0;
    const key = `${tag.name} ${value}`;
    const place = this.placesByText.get(key) ?? this.values.push({ tag, value });
    this.placesByText.set(key, place);
    return place;
  }
}
