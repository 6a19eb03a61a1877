import type { RE2JS } from 're2js';
import { ROOT, TRIMMED_KEY } from '../../../profile/call-tree.ts';
import { UserError } from '../../../profile/errors.ts';
import type { NamedTree } from '../../../profile/frame-table.ts';
import { NAMES_A_STEP } from '../../../profile/narrowing.ts';
import { compilePatterns } from '../../../profile/selector.ts';
import type { StackTraceSelector } from '../../../proto/gen/outside/querier_pb.ts';
import type { Reader } from '../../../store/selection/reader.ts';

/** Each that a stack must meet has a bit. The next bit is for all those that exclude it. */
const MAX_CONDITIONS = 30;
const EXCLUDED = 1 << MAX_CONDITIONS;

type Condition = string | RE2JS;

const holds = (condition: Condition, name: string): boolean =>
  typeof condition === 'string' ? condition === name : condition.matcher(name).find();

/** Picks the stacks that start with a call site, and have a frame for each inclusion and none for any exclusion. */
export class StackFilter {
  private readonly bitsByName = new Map<string, number>();

  private constructor(
    private readonly callSite: string[],
    private readonly included: Condition[],
    private readonly excluded: Condition[],
  ) {}

  /** Nothing if the selector picks every stack. */
  static of(selector: StackTraceSelector | undefined): StackFilter | undefined {
    if (selector?.goPgo) throw new UserError("Profiles for Go's PGO are not offered. Leave out go_pgo.");
    const {
      includeFunctionNames = [],
      excludeFunctionNames = [],
      includeFunctionNameRegexes = [],
      excludeFunctionNameRegexes = [],
    } = selector?.frameFilter ?? {};
    const sources = [...includeFunctionNameRegexes, ...excludeFunctionNameRegexes];
    const count = includeFunctionNames.length + excludeFunctionNames.length + sources.length;
    if (count > MAX_CONDITIONS) throw new UserError(`A filter by frame has at most ${MAX_CONDITIONS} conditions.`);
    const callSite = selector?.callSite.map(({ name }) => name) ?? [];
    if (count + callSite.length === 0) return undefined;
    const patterns = compilePatterns(sources);
    return new StackFilter(
      callSite,
      [...includeFunctionNames, ...patterns.slice(0, includeFunctionNameRegexes.length)],
      [...excludeFunctionNames, ...patterns.slice(includeFunctionNameRegexes.length)],
    );
  }

  /** Takes the weight off every other stack. Returns that part of it which was trimmed too soon to tell. */
  async apply(reader: Reader, named: NamedTree): Promise<number> {
    const { callSite } = this;
    const { tree, table } = named;
    const bitsByKey = await this.bitsOfFrames(reader, named);
    const wanted = 2 ** this.included.length - 1;
    const { parents, keys, self } = tree;
    const bits = new Int32Array(tree.size);
    // How many frames of the call site each node's path has met.
    const met = new Int32Array(tree.size);
    let undecided = 0;
    for (let node = ROOT + 1; node < tree.size; node++) {
      const key = keys[node];
      bits[node] = bits[parents[node]] | bitsByKey[key];
      met[node] = met[parents[node]];
      if (met[node] < callSite.length && key !== TRIMMED_KEY) {
        if (table.frames[key].name === callSite[met[node]]) met[node]++;
        else bits[node] |= EXCLUDED;
      }
      if (bits[node] === wanted && met[node] === callSite.length) continue;
      if (key === TRIMMED_KEY && bits[node] < EXCLUDED) undecided += self[node];
      self[node] = 0;
    }
    return undecided;
  }

  private async bitsOfFrames(reader: Reader, { table }: NamedTree): Promise<Int32Array> {
    const bitsByKey = new Int32Array(table.frames.length);
    for (const [key, { name }] of table.frames.entries()) {
      if (key === TRIMMED_KEY) continue;
      let bits = this.bitsByName.get(name);
      if (bits === undefined) {
        bits = this.excluded.some((condition) => holds(condition, name))
          ? EXCLUDED
          : this.included.reduce((all: number, condition, bit) => all | (Number(holds(condition, name)) << bit), 0);
        if (this.bitsByName.set(name, bits).size % NAMES_A_STEP === 0) await reader.checkpoint();
      }
      bitsByKey[key] = bits;
    }
    return bitsByKey;
  }
}
