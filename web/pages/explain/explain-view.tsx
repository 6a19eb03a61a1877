import type { ReactNode } from 'react';
import type { CauseKind } from '../../../profile/explain/causes.ts';
import type { ReportedCause } from '../../../profile/explain/report.ts';
import { ENDPOINT_TAG } from '../../../profile/tags.ts';
import type { ExplainAnswer } from '../../../services/query/api/explain-schema.ts';
import { Card } from '../../components/card.tsx';
import { Select } from '../../components/controls.tsx';
import { PathLink } from '../../components/link.tsx';
import { Empty, Loaded, WarningsOnce } from '../../components/states.tsx';
import { useApi } from '../../lib/api.ts';
import { againstEarlier, EARLIER_BASES } from '../../lib/comparisons.ts';
import { formatRange, formatWeight } from '../../lib/format.ts';
import { change, useParameter } from '../../lib/location.ts';
import { requiredValue } from '../../lib/query-text.ts';
import { withLocalTimes } from '../../lib/typed-values.ts';
import type { Selection } from '../../lib/use-selection.ts';

const KIND_TITLES: Record<CauseKind, string> = {
  cpu: 'CPU',
  wait: 'Wait',
  lock: 'Lock',
  gc: 'GC',
  starved: 'Starved',
  traffic: 'Traffic',
  exceptions: 'Exceptions',
};

function CauseRow({ cause, isEach }: { cause: ReportedCause; isEach: boolean }): ReactNode {
  const { kind, sentence, nanos, link } = cause;
  return (
    <li>
      <PathLink path={link}>
        <span className="badge bad">{KIND_TITLES[kind]}</span>
        <span>
          {withLocalTimes(sentence)} <span className="evidence">Show the evidence</span>
        </span>
        {isEach && nanos > 0 && (
          <strong title="What it adds to the average request of the range">
            +{formatWeight(nanos, 'nanoseconds')}
          </strong>
        )}
      </PathLink>
    </li>
  );
}

function Causes({ answer }: { answer: ExplainAnswer }): ReactNode {
  const { summary, causes, base, warnings } = answer;
  return (
    <>
      {causes.length === 0 ? (
        <Empty title={summary}>
          <p>Drag over the slow part of the timeline. If it began before this range, choose an earlier base.</p>
        </Empty>
      ) : (
        <>
          <p className="explain-summary">{summary}</p>
          <ol className="findings causes" aria-label="Causes">
            {causes.map((cause) => (
              <CauseRow key={cause.sentence} cause={cause} isEach={answer.change?.per === 'request'} />
            ))}
          </ol>
        </>
      )}
      <WarningsOnce warnings={warnings}>
        {() => (
          <div className="trust-line">
            <span className="basis" title={base.query}>
              {formatRange(answer)}, against {formatRange(base)}
            </span>
          </div>
        )}
      </WarningsOnce>
    </>
  );
}

/** Why the selection is slower than a base. The server chooses the base unless the URL names one. */
export function ExplainView({ selection }: { selection: Selection }): ReactNode {
  const base = useParameter('base') || undefined;
  const baseFrom = useParameter('baseFrom') || undefined;
  const baseTo = useParameter('baseTo') || undefined;
  const endpoint = requiredValue(selection.query, ENDPOINT_TAG.name);
  const choices = EARLIER_BASES.map(([text, shiftMs]) => ({
    text,
    changes: shiftMs ? againstEarlier(selection, shiftMs) : { base: undefined, baseFrom: undefined, baseTo: undefined },
  }));
  const chosen = choices.find(({ changes }) => !base && changes.baseFrom === baseFrom && changes.baseTo === baseTo);
  return (
    <Card
      title={endpoint ? `Why ${endpoint} is slower` : 'Why it is slower'}
      note="largest cause first"
      className="explain"
      actions={
        <Select
          label="Against"
          value={chosen?.text ?? ''}
          options={[
            ...(chosen ? [] : [['', 'Another base'] as const]),
            ...choices.map(({ text }) => [text, text] as const),
          ]}
          onChange={(text) => change(choices.find((choice) => choice.text === text)?.changes ?? {})}
        />
      }
    >
      <Loaded result={useApi('explain', { ...selection, base, baseFrom, baseTo })}>
        {(answer) => <Causes answer={answer} />}
      </Loaded>
    </Card>
  );
}
