import { type Labels, SERVICE_LABEL } from '../labels.ts';
import { type Matcher, matchesAll } from '../selector.ts';
import { choicesOf, joinTypes } from './type-lists.ts';

/** In place of a service's name, for switching off the whole fleet. */
export const EVERY_SERVICE = '*';
export const MAX_RULES = 100;
export const PROBES_NOT_ALLOWED = 'Its daemon takes probes from the server only if started with --allow-probes';

/** What a rule asks of the JVMs that its selector picks. An empty part leaves that setting alone. */
export interface RuleSettings {
  selector: string;
  /** See type-lists.ts. */
  types: string[];
  /** By type. */
  intervals: Record<string, string>;
  probes: string[];
}

/** For each setting, the rule that decides it. */
export interface Winners<Rule> {
  types: Map<string, Rule>;
  intervals: Map<string, Rule>;
  probes: Map<string, Rule[]>;
}

export function isStopped(stoppedServices: readonly string[], service: string): boolean {
  return stoppedServices.includes(EVERY_SERVICE) || stoppedServices.includes(service);
}

/** What a stop covers, for a sentence. */
export function scopeName(service: string): string {
  return service === EVERY_SERVICE ? 'the whole fleet' : service;
}

export function picks({ matchers }: { matchers: Matcher[] }, service: string, labels: Labels): boolean {
  return matchesAll(matchers, { ...labels, [SERVICE_LABEL]: service });
}

/** Combines the rules that pick one JVM, given oldest first. The last to give a setting wins it; probes add up. */
export function combineRules<Rule extends RuleSettings>(rules: Rule[]): Winners<Rule> {
  const winners: Winners<Rule> = { types: new Map(), intervals: new Map(), probes: new Map() };
  for (const rule of rules) {
    for (const type of choicesOf(rule.types).keys()) winners.types.set(type, rule);
    for (const type of Object.keys(rule.intervals)) winners.intervals.set(type, rule);
    for (const pattern of rule.probes) winners.probes.set(pattern, [...(winners.probes.get(pattern) ?? []), rule]);
  }
  return winners;
}

export function turnsOn({ types }: RuleSettings, type: string): boolean {
  return choicesOf(types).get(type) === true;
}

export function turnsOff({ types }: RuleSettings, type: string): boolean {
  return choicesOf(types).get(type) === false;
}

/** A rule's settings in words, one phrase for each. */
export function describeSettings({ types, intervals, probes }: RuleSettings): string[] {
  return [
    ...(types.length > 0 ? [`types ${joinTypes(types)}`] : []),
    ...Object.entries(intervals).map(([type, interval]) => `${type} interval ${interval}`),
    ...probes.map((pattern) => `probe ${pattern}`),
  ];
}
