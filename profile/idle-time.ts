// Most of a service's elapsed time is idle. Views for people leave that out at first; the API never does.
import { formatMatcher, readQuery } from './selector-syntax.ts';
import { THREAD_STATE_TAG } from './tags.ts';

export const NOT_IDLE = formatMatcher({ label: THREAD_STATE_TAG.name, operator: '!=', value: 'idle' });

/** Parts a query of `wall` in two. Undefined for any other, for one that names a state itself, and for one that is not valid. */
export function splitByIdle(query: string): { working: string; idle: string } | undefined {
  try {
    const { type, matchers } = readQuery(query);
    if (type !== 'wall' || matchers.some(({ label }) => label === THREAD_STATE_TAG.name)) return undefined;
    const plus = (matcher: string): string => `wall{${[...matchers.map(({ text }) => text), matcher].join(', ')}}`;
    return { working: plus(NOT_IDLE), idle: plus(NOT_IDLE.replace('!=', '=')) };
  } catch {
    return undefined;
  }
}
