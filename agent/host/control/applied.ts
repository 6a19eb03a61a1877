import { intervalAmount } from '../../../profile/control/rule-checks.ts';
import { turnsOn } from '../../../profile/control/rules.ts';
import { SAMPLERS } from '../../../profile/profile-types.ts';
import { attempt, type Folder } from '../folder.ts';
import { fieldsLike, readObject } from '../spool/run-files.ts';
import { type Plan, type Remark, remark } from './jvm-plan.ts';

const APPLIED_FILE = 'applied.json';
const MAX_TEXTS = 16;
const MAX_LISTED_PROBES = 64;
const WAITING = 'matches no loaded method yet. Check its spelling if this lasts';

const DEFAULTS = { revision: '', sampling: true };
const INTERVAL_DEFAULTS = Object.fromEntries(SAMPLERS.map(({ interval }) => [interval.appliedField, 0]));
const PROBE_DEFAULTS = { pattern: '', state: '', message: '' };

/** What an agent says that it does; see docs/spool.md. */
export type Applied = typeof DEFAULTS & {
  writtenMs: number;
  types: string[];
  /** By their fields' names. */
  intervals: Record<string, number>;
  problems: string[];
  probes: (typeof PROBE_DEFAULTS)[];
};

const listOf = (value: unknown, most: number): unknown[] => (Array.isArray(value) ? value.slice(0, most) : []);
const textsOf = (value: unknown): string[] => listOf(value, MAX_TEXTS).filter((each) => typeof each === 'string');

/** Nothing if the file is missing or damaged. */
export function readApplied(folder: Folder): Applied | undefined {
  return attempt(() => {
    const source = readObject(folder, APPLIED_FILE);
    return {
      ...fieldsLike(DEFAULTS, source),
      writtenMs: Math.floor(folder.entry(APPLIED_FILE).use((file) => file.stats().mtimeMs)),
      types: textsOf(source.types),
      intervals: fieldsLike(INTERVAL_DEFAULTS, source),
      problems: textsOf(source.problems),
      probes: listOf(source.probes, MAX_LISTED_PROBES).map((probe) => fieldsLike(PROBE_DEFAULTS, Object(probe))),
    };
  });
}

/** Where an agent that has read a plan does something else. */
export function shortfalls({ asked }: Plan, applied: Applied): Remark[] {
  const why = (subject: string): string => {
    const problem = applied.problems.find((text) => text.includes(subject));
    return problem ? `: ${problem}` : '';
  };
  const remarks: Remark[] = [];
  for (const sampler of SAMPLERS) {
    const type = sampler.name;
    const isSampled = applied.types.includes(type);
    const chooser = asked.types.get(type);
    if (chooser && turnsOn(chooser, type) !== isSampled) {
      remarks.push(remark([chooser], `It ${isSampled ? 'still samples' : 'does not sample'} ${type}${why(type)}`));
    }
    const rule = asked.intervals.get(type);
    if (!rule) continue;
    if (!isSampled) remarks.push(remark([rule], `The ${type} interval has no effect while ${type} is off`, false));
    else if (applied.intervals[sampler.interval.appliedField] !== intervalAmount(type, rule.intervals[type])) {
      remarks.push(remark([rule], `It keeps another ${type} interval${why('interval')}`));
    }
  }
  for (const [pattern, rules] of asked.probes) {
    const probe = applied.probes.find((each) => each.pattern === pattern);
    if (probe?.state === 'active') continue;
    const cause = probe?.message ? `: ${probe.message}` : why(probe ? pattern : 'probe');
    const isWaiting = probe?.state === 'waiting';
    const state = isWaiting ? WAITING : `is ${probe?.state ?? 'refused'}`;
    remarks.push(remark(rules, `The probe ${pattern} ${state}${cause}`, !isWaiting));
  }
  return remarks;
}
