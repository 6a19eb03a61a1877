import type { RE2JS } from 're2js';
import { checkLimit, quote, UserError } from '../errors.ts';
import { MAX_NAME_LENGTH } from '../model.ts';
import { compilePatterns } from '../selector.ts';

/** A pattern's size times the characters that it is tried on, which bounds the time of matching. */
const MAX_MATCH_STEPS = 5_000_000_000;

interface Location {
  lines: { function: { name: string } }[];
}

function compile(pattern: string): RE2JS {
  try {
    return compilePatterns([pattern])[0];
  } catch {
    throw new UserError(
      `its drop_frames or keep_frames, ${quote(pattern)}, is not a regular expression, or too complex`,
    );
  }
}

/** pprof matches a name without its parameters. These two have brackets that start none. */
function withoutParameters(name: string): string {
  const parameters = name.search(/(?<!operator)\((?!anonymous namespace\))/);
  return name.slice(name.startsWith('.') ? 1 : 0, parameters < 0 ? undefined : parameters);
}

/**
 * A profile's `drop_frames` names functions, such as an allocator's, that are left out with all that they call, unless
 * `keep_frames` names them too. Their weight is then their caller's own, as in `go tool pprof`.
 */
export class DroppedFrames {
  /** By the index of each location with such a function: how many of its lines remain. */
  private readonly keptLines = new Map<number, number>();

  /** Removes such functions from the locations that they are inlined in. */
  constructor(locations: Location[], dropPattern: string, keepPattern: string) {
    const drop = compile(dropPattern);
    const keep = keepPattern === '' ? undefined : compile(keepPattern);
    const verdicts = new Map<string, boolean>();
    let steps = 0;
    const isDropped = (fullName: string): boolean => {
      let verdict = verdicts.get(fullName);
      if (verdict === undefined) {
        const name = withoutParameters(fullName.slice(0, MAX_NAME_LENGTH));
        steps += name.length * (drop.programSize() + (keep?.programSize() ?? 0));
        checkLimit(steps, MAX_MATCH_STEPS, 'steps in matching its drop_frames');
        verdict = name !== '' && drop.matches(name) && !keep?.matches(name);
        verdicts.set(fullName, verdict);
      }
      return verdict;
    };
    for (const [index, location] of locations.entries()) {
      const outermost = location.lines.findLastIndex((line) => isDropped(line.function.name));
      if (outermost < 0) continue;
      const kept = location.lines.slice(outermost + 1);
      this.keptLines.set(index, kept.length);
      if (kept.length > 0) location.lines = kept;
    }
  }

  /** Cuts a stack of locations, leaf first, in place. Such functions at its root stay, or nothing would be left. */
  cut(stack: number[]): void {
    const root = stack.findLastIndex((index) => !this.keptLines.has(index));
    const first = stack.findLastIndex((index, position) => position < root && this.keptLines.has(index));
    if (first >= 0) stack.splice(0, this.keptLines.get(stack[first]) === 0 ? first + 1 : first);
  }
}
