import { NOT_IDLE } from '../../profile/idle-time.ts';
import { finishedMatchers } from '../../profile/selector-syntax.ts';
import { THREAD_STATE_TAG } from '../../profile/tags.ts';
import { withLabel } from './query-text.ts';

/** Takes back the matcher that leaves idle time out, for a link: the page that it opens leaves idle time out by itself, and says so. */
export function withIdle(query: string): string {
  const ofStates = finishedMatchers(query).filter(({ label }) => label === THREAD_STATE_TAG.name);
  const isOnlyThat = ofStates.length === 1 && ofStates[0].text === NOT_IDLE;
  return isOnlyThat ? withLabel(query, THREAD_STATE_TAG.name, undefined) : query;
}
