// Most of a service's elapsed time is idle. Views for people leave that out at first; the API never does.
import { formatMatcher, readQuery, type WrittenMatcher } from './selector-syntax.ts';
import { ENDPOINT_TAG, THREAD_STATE_TAG, TRACE_TAG } from './tags.ts';

export const NOT_IDLE = formatMatcher({ label: THREAD_STATE_TAG.name, operator: '!=', value: 'idle' });

/** A thread that is in a request is never idle. */
function picksRequests({ label, operator, value }: WrittenMatcher): boolean {
  return [ENDPOINT_TAG, TRACE_TAG].some(({ name }) => name === label) && operator === '=' && value !== '';
}

/** Parts a query of `wall` in two. Undefined for any other, and for one that names a state or a request, or is not valid. */
export function splitByIdle(query: string): { working: string; idle: string } | undefined {
  try {
    const { type, matchers } = readQuery(query);
    if (type !== 'wall' || matchers.some(({ label }) => label === THREAD_STATE_TAG.name)) return undefined;
    if (matchers.some(picksRequests)) return undefined;
    const plus = (matcher: string): string => `wall{${[...matchers.map(({ text }) => text), matcher].join(', ')}}`;
    return { working: plus(NOT_IDLE), idle: plus(NOT_IDLE.replace('!=', '=')) };
  } catch {
    return undefined;
  }
}
