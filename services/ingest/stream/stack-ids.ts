import { NO_STACK, TagColumnBuilder } from '../../../profile/batch.ts';
import { UserError } from '../../../profile/errors.ts';
import { isTag } from '../../../profile/model.ts';
import { Fields } from '../../../profile/protobuf-fields.ts';
import { functionDigests, stackIdsByDigests } from '../../../profile/stack-id.ts';
import { CLASS_TAG, POOL_TAG } from '../../../profile/tags.ts';
import type { Numbers } from '../../../store/write/new-stacks.ts';
import type { NumberCache } from '../../../store/write/number-cache.ts';
import type { Numbering } from '../../../store/write/service-state.ts';
import { check, readStacks } from './read-stacks.ts';
import type { ReceivedWindow } from './read-window.ts';

/** Of the pairs of a pool and a class that are remembered for one dictionary: about 20,000 real ones. */
const MAX_TAG_SET_BYTES = 8 << 20;
const LIFTED_TAGS = [POOL_TAG, CLASS_TAG];

/** The values of `LIFTED_TAGS`. */
type TagSet = (string | undefined)[];

/** What the ids that senders have used stand for in one numbering. A miss only costs a resend. */
class KnownIds {
  private static readonly all = new WeakMap<Numbering, KnownIds>();
  /** Of the cache: from a stack's id to its number, and to its place among `tagSets`. */
  readonly scopes: Record<'stacks' | 'tags', number>;
  readonly tagSets: TagSet[] = [];
  private readonly placesOfTagSets = new Map<string, number>();
  private tagSetBytes = 0;

  private constructor(cache: NumberCache) {
    this.scopes = { stacks: cache.newScope(), tags: cache.newScope() };
  }

  static of(numbering: Numbering, cache: NumberCache): KnownIds {
    const known = KnownIds.all.get(numbering) ?? new KnownIds(cache);
    KnownIds.all.set(numbering, known);
    return known;
  }

  /** From 1, or nothing if it is new and there is no room. */
  placeOf(tagSet: TagSet): number | undefined {
    const key = JSON.stringify(tagSet);
    if (!this.placesOfTagSets.has(key) && this.tagSetBytes < MAX_TAG_SET_BYTES) {
      this.placesOfTagSets.set(key, this.tagSets.push(tagSet));
      this.tagSetBytes += 200 + 4 * key.length;
    }
    return this.placesOfTagSets.get(key);
  }
}

/** Finds the stacks of a window that names them by id: in the cache, or among those that its daemon then sends. */
export class StacksById {
  /** The positions whose stacks are still needed. */
  readonly missing = new Set<number>();
  private readonly tagSets: TagSet[] = [];
  private readonly supplied: number[] = [];

  constructor(
    private readonly received: ReceivedWindow,
    private readonly cache: NumberCache,
    numbering?: Numbering,
  ) {
    const { batch, ids } = received;
    const known = numbering && KnownIds.of(numbering, cache);
    batch.numbering ??= numbering?.id;
    for (let position = 0; position < ids.length / 2; position++) {
      const low = ids[2 * position];
      const high = ids[2 * position + 1];
      const stack = known ? cache.get(known.scopes.stacks, low, high) : 0;
      const tagSet = known && stack > 0 ? known.tagSets[cache.get(known.scopes.tags, low, high) - 1] : undefined;
      if (tagSet) {
        batch.windows[0].stacks[position] = stack;
        this.tagSets[position] = tagSet;
      } else this.missing.add(position);
    }
  }

  /** Takes the stacks of a message, once each is found to hash to its id. */
  supply(bytes: Buffer): void {
    const { batch, ids } = this.received;
    const { firstFunction, positions, stacks } = readStacks(new Fields(bytes), batch.stacks, false);
    const { functions, parents, functionReferences, lines } = batch.stacks;
    const digests = functionDigests(functions.slice(firstFunction));
    for (const [index, position] of positions.entries()) {
      check(position >= 0 && position < ids.length / 2, `The stack at position ${position} was not asked for.`);
      if (!this.missing.delete(position)) continue;
      const frames: number[] = [];
      let hasFunction = false;
      for (let stack = stacks[index]; stack !== NO_STACK; stack = parents[~stack]) {
        hasFunction ||= !isTag(functions[~functionReferences[~stack]].kind);
        frames.push(lines[~stack], ~functionReferences[~stack] - firstFunction);
      }
      check(hasFunction, 'A stack has no frame but tags.');
      const id = new Int32Array(stackIdsByDigests(digests, [frames.reverse()]).buffer);
      if (id[0] !== ids[2 * position] || id[1] !== ids[2 * position + 1])
        throw new UserError(`The stack at position ${position} does not hash to its id.`);
      batch.windows[0].stacks[position] = stacks[index];
      this.supplied.push(position);
    }
  }

  /** Once none is missing, gives the window the tags that were among their frames. */
  finish(): void {
    const { batch, ids } = this.received;
    const [window] = batch.windows;
    const lifted = batch.stacks.liftTags(window.stacks.subarray(0, ids.length / 2));
    for (const position of this.supplied)
      this.tagSets[position] = lifted.map(({ values, places }) => values[places[position] - 1]);
    for (const [index, tag] of LIFTED_TAGS.entries()) {
      const given = window.tags.find((column) => column.tag === tag);
      const column = new TagColumnBuilder(tag, window.stacks.length);
      for (let entry = 0; entry < window.stacks.length; entry++)
        column.places[entry] = column.placeOf(this.tagSets[entry]?.[index] ?? given?.values[given.places[entry] - 1]);
      window.tags = [...window.tags.filter((other) => other !== given), column];
    }
  }

  /** Remembers what was supplied, now that it is stored. */
  learn({ numbering, stacks }: Numbers): void {
    const { cache } = this;
    const { batch, ids } = this.received;
    const known = KnownIds.of(numbering, cache);
    for (const position of this.supplied) {
      const stack = stacks[~batch.windows[0].stacks[position]];
      const place = stack && known.placeOf(this.tagSets[position]);
      if (!place) continue;
      cache.set(known.scopes.stacks, ids[2 * position], ids[2 * position + 1], stack);
      cache.set(known.scopes.tags, ids[2 * position], ids[2 * position + 1], place);
    }
  }
}
