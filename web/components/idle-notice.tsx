import type { ReactNode } from 'react';
import { splitByIdle } from '../../profile/idle-time.ts';
import { withIdle } from '../lib/idle-choice.ts';
import { useParameter } from '../lib/location.ts';
import { reshape, useSelection } from '../lib/use-selection.ts';

/** Says whether a page of wall time counts idle threads, and switches that. */
export function IdleNotice(): ReactNode {
  const { query } = useSelection();
  const whole = withIdle(query);
  const isShown = !!useParameter('idle') && whole === query;
  if (!splitByIdle(whole)) return null;
  return (
    <fieldset className="toolbar" aria-label="Idle time">
      <span className="note">Threads with nothing to do are {isShown ? 'counted' : 'left out'}.</span>
      <button type="button" onClick={() => reshape({ q: whole, idle: isShown ? undefined : '1' })}>
        {isShown ? 'Leave idle time out' : 'Show idle time'}
      </button>
    </fieldset>
  );
}
