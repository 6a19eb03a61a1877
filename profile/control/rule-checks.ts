import { quote, UserError } from '../errors.ts';
import { fixedUnit, SAMPLERS, type SampledType } from '../profile-types.ts';
import { parseSelector } from '../selector.ts';
import { durationMsOrNaN } from '../time.ts';
import { MAX_PROBES, parseProbePattern } from './probe-pattern.ts';
import type { RuleSettings } from './rules.ts';
import { sizeBytesOrNaN, unwrapped } from './settings.ts';
import { choicesOf, isChange, listOf } from './type-lists.ts';

const MAX_SELECTOR_LENGTH = 2048;

/** By a type's unit, what its interval is written in, largest first. */
const INTERVAL_UNITS: Record<string, Record<string, number>> = {
  nanoseconds: { s: 1e9, ms: 1e6, us: 1e3 },
  bytes: { g: 2 ** 30, m: 2 ** 20, k: 2 ** 10 },
  count: { '': 1 },
};

function sampledType(text: string): SampledType {
  const type = SAMPLERS.find(({ name }) => name === unwrapped(text).toLowerCase());
  if (type) return type;
  const advice = /^\s*calls\s*$/i.test(text)
    ? 'To count calls, give a probe'
    : `Use ${SAMPLERS.map(({ name }) => name).join(', ')}`;
  throw new UserError(`A rule cannot set the type ${quote(text)}. ${advice}.`);
}

function checkedTypes(written: string[]): string[] {
  const items = written.map(unwrapped).map((item) => {
    return isChange(item) ? item[0] + sampledType(item.slice(1)).name : sampledType(item).name;
  });
  if (items.some(isChange) && !items.every(isChange)) {
    throw new UserError('Give all the types, as in cpu+wall, or a sign before each, as in +wall-alloc.');
  }
  return listOf(choicesOf(items));
}

/** An interval in its type's unit, or NaN. */
export function intervalAmount(type: string, text: string): number {
  if (fixedUnit(type) === 'count') return /^\d{1,15}$/.test(unwrapped(text)) ? Number(unwrapped(text)) : Number.NaN;
  return fixedUnit(type) === 'bytes' ? sizeBytesOrNaN(text) : Math.round(durationMsOrNaN(text) * 1e6);
}

/** In the agent's form: a whole number and a unit. */
function checkedInterval(type: SampledType, text: string): string {
  const { least, most } = type.interval;
  const units = INTERVAL_UNITS[type.unit ?? 'count'];
  const amount = intervalAmount(type.name, text);
  const unit = Object.keys(units).find((name) => amount % units[name] === 0);
  if (unit !== undefined && amount >= intervalAmount(type.name, least) && amount <= intervalAmount(type.name, most)) {
    return `${amount / units[unit]}${unit}`;
  }
  const step = Object.keys(units).at(-1) || 'numbers';
  throw new UserError(
    `The ${type.name} interval ${quote(text)} is not valid. Use ${least} to ${most}, in whole ${step}.`,
  );
}

function checkedSelector(text: string): string {
  const selector = unwrapped(text).replace(/[\t\r\n]+/g, ' ');
  if (selector.length > MAX_SELECTOR_LENGTH || /[\p{Cc}\p{Cs}]/u.test(selector)) {
    throw new UserError(`A rule's selector may have ${MAX_SELECTOR_LENGTH} characters, and no control character.`);
  }
  parseSelector(selector);
  return selector;
}

/** A rule's settings in their usual form, or a `UserError`. The daemon checks again before it writes to a JVM. */
export function checkedSettings(written: RuleSettings): RuleSettings {
  const selector = checkedSelector(written.selector);
  const types = checkedTypes(written.types);
  const intervals: RuleSettings['intervals'] = {};
  for (const [name, text] of Object.entries(written.intervals)) {
    const type = sampledType(name);
    if (intervals[type.name]) throw new UserError(`The ${type.name} interval is given twice. Remove one.`);
    intervals[type.name] = checkedInterval(type, text);
  }
  if (written.probes.length > MAX_PROBES) {
    throw new UserError(
      `The rule has ${written.probes.length} probes, and a JVM takes ${MAX_PROBES}. Join some with *.`,
    );
  }
  const probes = [...new Set(written.probes.map(parseProbePattern))];
  if (types.length + Object.keys(intervals).length + probes.length === 0) {
    throw new UserError('The rule sets nothing. Give it types, an interval or a probe.');
  }
  return { selector, types, intervals, probes };
}
