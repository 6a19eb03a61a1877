import { createHash } from 'node:crypto';
import { MAX_PROBES } from '../../../profile/control/probe-pattern.ts';
import { combineRules, PROBES_NOT_ALLOWED, turnsOn, type Winners } from '../../../profile/control/rules.ts';
import { joinTypes, listOf } from '../../../profile/control/type-lists.ts';
import { profileType } from '../../../profile/profile-types.ts';
import type { LiveRule } from './rule-book.ts';

/** Something to tell of the rules with these ids; see `Remark` in the protocol. */
export interface Remark {
  ruleIds: number[];
  text: string;
  isRefusal: boolean;
}

/** What the daemon asks of one JVM. */
export interface Plan {
  /** The `control` file; see docs/spool.md. */
  text: string;
  /** A hash of the rest of the file, so that a change for other JVMs leaves this one alone. */
  revision: string;
  /** What the file asks for, and for which rule. */
  asked: Winners<LiveRule>;
  /** What the daemon left out. */
  refusals: Remark[];
}

const TOO_MANY = `Earlier rules already give it ${MAX_PROBES} probes, which is all that a JVM takes`;

export function remark(rules: LiveRule[], text: string, isRefusal = true): Remark {
  return { ruleIds: [...new Set(rules.map(({ id }) => id))], text, isRefusal };
}

function planOf(lines: string[], asked: Winners<LiveRule>, refusals: Remark[]): Plan {
  const body = `${lines.join('\n')}\n`;
  const revision = createHash('sha256').update(body).digest('hex').slice(0, 16);
  return { text: `revision=${revision}\n${body}`, revision, asked, refusals };
}

export const STOP_PLAN = planOf(['sampling=off'], combineRules([]), []);

/** The plan for a JVM that these rules pick. */
export function planFor(rules: LiveRule[], allowsProbes: boolean): Plan {
  const asked = combineRules(rules);
  const refusals = rules.filter(({ fault }) => fault).map((rule) => remark([rule], rule.fault));
  const leftOut = [...asked.probes].slice(allowsProbes ? MAX_PROBES : 0);
  for (const [pattern] of leftOut) asked.probes.delete(pattern);
  const disappointed = leftOut.flatMap(([, askers]) => askers);
  if (leftOut.length > 0) refusals.push(remark(disappointed, allowsProbes ? TOO_MANY : PROBES_NOT_ALLOWED));

  const lines = ['sampling=on'];
  const types = listOf(new Map([...asked.types].map(([type, rule]) => [type, turnsOn(rule, type)])));
  if (types.length > 0) lines.push(`types=${joinTypes(types)}`);
  for (const [type, { intervals }] of asked.intervals) {
    lines.push(`${profileType(type).interval?.option}=${intervals[type]}`);
  }
  // The file has one expiry for all of these. The daemon then writes what still holds.
  const expiriesMs = [...asked.types.values(), ...asked.intervals.values()].flatMap((rule) => rule.expiresMs || []);
  if (expiriesMs.length > 0) lines.push(`expires=${Math.min(...expiriesMs)}`);
  for (const [pattern, askers] of asked.probes) {
    lines.push(`probe=${Math.max(...askers.map(({ expiresMs }) => expiresMs))} ${pattern}`);
  }
  return planOf(lines, asked, refusals);
}
