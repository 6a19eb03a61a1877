import { quote, UserError } from '../errors.ts';
import { fixedUnit, outsideNames } from '../profile-types.ts';
import { DEFAULT_RATE_HZ } from './imported.ts';
import type { Pprof, ValueType } from './pprof-read.ts';
import { readRunComments } from './run-file.ts';
import { withSharedNames } from './shared-types.ts';

/** How to make one of our types from the values of a pprof sample. */
export interface TypeRecipe {
  type: string;
  unit: string;
  valueIndex: number;
  /** Turns a value into the unit. */
  scale: number;
  /** The weight of one sample, where the file says so; else 1. */
  period: number;
  /** The value that counts samples, or -1. */
  countIndex: number;
}

const NANOSECONDS_IN: Record<string, number> = {
  ns: 1,
  nanosecond: 1,
  nanoseconds: 1,
  us: 1e3,
  microsecond: 1e3,
  microseconds: 1e3,
  ms: 1e6,
  millisecond: 1e6,
  milliseconds: 1e6,
  s: 1e9,
  second: 1e9,
  seconds: 1e9,
};
const OUR_NAMES = new Map(outsideNames('pprof'));

/** Any text as the name of a type or a unit. */
export function identifier(text: string, fallback: string): string {
  const name = text
    .toLowerCase()
    .replace(/[^a-z0-9_]/g, '_')
    .slice(0, 63);
  return name === '' ? fallback : name.replace(/^\d/, '_$&');
}

function inOurTerms(valueType: ValueType): Pick<TypeRecipe, 'type' | 'unit' | 'scale'> {
  const name = identifier(valueType.type, 'samples');
  const given = identifier(valueType.unit, 'count');
  const isTimed = Object.hasOwn(NANOSECONDS_IN, given);
  const unit = isTimed ? 'nanoseconds' : given;
  const type = OUR_NAMES.get(name)?.name ?? name;
  const fits = (fixedUnit(type) ?? unit) === unit;
  return { type: fits ? type : `${name}_${unit}`.slice(0, 64), unit, scale: isTimed ? NANOSECONDS_IN[given] : 1 };
}

export function typeRecipes(pprof: Pprof): { recipes: TypeRecipe[]; warnings: string[] } {
  const types = pprof.sampleTypes.map(inOurTerms);
  const { run, warnings } = readRunComments(pprof.comments);
  const clock = inOurTerms(pprof.periodType);
  const periodNanos = clock.unit === 'nanoseconds' && pprof.period > 0 ? pprof.period * clock.scale : 0;
  const countIndex = types.findIndex(({ type, unit }) => /^samples?$/.test(type) && unit === 'count');
  const recipes: TypeRecipe[] = [];
  for (const [valueIndex, ours] of types.entries()) {
    if (ours.type === 'cpu_count' && types.length === 1) {
      const period = periodNanos || 1e9 / DEFAULT_RATE_HZ;
      if (!periodNanos)
        warnings.push(`The file does not say how often it sampled, so ${DEFAULT_RATE_HZ} Hz is assumed.`);
      recipes.push({ type: 'cpu', unit: 'nanoseconds', valueIndex, scale: period, period, countIndex: valueIndex });
    } else if (valueIndex !== countIndex) {
      const period = ours.type === clock.type && periodNanos > 0 ? periodNanos : 1;
      recipes.push({ ...ours, valueIndex, period, countIndex: run || ours.unit === 'nanoseconds' ? countIndex : -1 });
    } else if (!run && !types.some(({ unit }) => unit === 'nanoseconds')) {
      // Bare sample counts become time where the period says how long each stands for.
      const timed = periodNanos > 0 ? { type: clock.type, unit: clock.unit, scale: periodNanos } : ours;
      recipes.push({ ...timed, valueIndex, period: timed.scale, countIndex });
    }
  }
  const repeated = recipes.find(({ type }, index) => recipes.findIndex((other) => other.type === type) < index);
  if (repeated) throw new UserError(`it has two sample types that both mean ${quote(repeated.type)}`);
  return { recipes: withSharedNames(recipes), warnings };
}
