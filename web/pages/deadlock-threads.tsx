import type { ReactNode } from 'react';
import type { DetailOf } from '../../profile/findings/findings.ts';
import { SourceLink } from '../components/source.tsx';
import { plural } from '../lib/format.ts';
import { splitName } from '../lib/frame-names.ts';

type Deadlock = DetailOf<'deadlock'>;
type Thread = Deadlock['threads'][number];

/** Frames that are shown below the culprit's before a stack is unfolded. */
const SHOWN_CALLERS = 3;

function Stack({ thread, evidence }: { thread: Thread; evidence: Deadlock['evidence'] }): ReactNode {
  const { frames, culprit, omittedFrames } = thread;
  const culpritAt = frames.findIndex(({ name }) => name === culprit);
  const shownCount = Math.max(0, culpritAt) + 1 + SHOWN_CALLERS;
  const rows = frames.map((frame, depth) => (
    <li key={depth} className={depth === culpritAt ? 'culprit' : undefined} title={frame.name}>
      {splitName(frame.name, 'java').short}
      <span className="muted">{frame.line > 0 && `:${frame.line}`}</span>
      {depth === culpritAt && <SourceLink selection={evidence} place={frame} className="source-icon" />}
    </li>
  ));
  return (
    <>
      <ol>{rows.slice(0, shownCount)}</ol>
      {rows.length > shownCount && (
        <details>
          <summary>{plural(rows.length - shownCount + omittedFrames, 'more frame')}</summary>
          <ol>{rows.slice(shownCount)}</ol>
          {omittedFrames > 0 && <p className="note">The finding's link leads to the rest.</p>}
        </details>
      )}
    </>
  );
}

/** The stacks of a deadlock, side by side, each from the frame that waits. */
export function DeadlockThreads({ deadlock: { threads, evidence } }: { deadlock: Deadlock }): ReactNode {
  return (
    <div className="deadlock-threads">
      {threads.map((thread) => (
        <section key={JSON.stringify(thread)}>
          <p>
            {thread.count > 1 && `${thread.count} threads of `}
            <strong>{thread.pool || 'A thread'}</strong> {thread.count > 1 ? 'wait' : 'waits'} for{' '}
            <code>{thread.lockClass || 'a monitor'}</code>
          </p>
          <Stack thread={thread} evidence={evidence} />
        </section>
      ))}
    </div>
  );
}
