import type { ReactNode } from 'react';
import { isFinding } from '../../../profile/compare/comparison.ts';
import {
  describeJit,
  eachOf,
  formatChange,
  formatInterval,
  formatRate,
  formatRateChange,
  TOTAL_ADVICE,
} from '../../../profile/compare/wording.ts';
import type { DiffAnswer, DiffSide } from '../../../services/query/api/diff-schema.ts';
import { Figure } from '../../components/card.tsx';
import { FunctionName } from '../../components/cells.tsx';
import { WarningsOnce } from '../../components/states.tsx';
import { leadingFinding } from '../../flame/differences.ts';
import { formatRange, formatWeight, plural } from '../../lib/format.ts';
import { withLocalTimes } from '../../lib/typed-values.ts';
import { VerdictBadge } from './change-table.tsx';
import { averageRateOf, distinctWarnings } from './sides.ts';

function Headline({ answer }: { answer: DiffAnswer }): ReactNode {
  const first = leadingFinding(answer);
  if (answer.method === 'none') return <strong>Cannot tell</strong>;
  const endpoint = answer.endpoints?.find(isFinding);
  if (!first && endpoint) {
    return (
      <strong>
        <span className={endpoint.verdict}>{formatChange(endpoint.growth ?? 0)}</span> for each request of{' '}
        {endpoint.name}
      </strong>
    );
  }
  if (!first) {
    const isOpen = answer.functions.some(({ verdict }) => verdict === 'unknown');
    return (
      <strong>
        {isOpen ? 'Nothing found, but some changes cannot be judged' : 'No function changed by more than noise'}
      </strong>
    );
  }
  return (
    <strong>
      <span className={first.verdict}>{formatRateChange(first.changeRate, answer)}</span> for each {eachOf(answer)} in{' '}
      <FunctionName name={first.name} kind={first.kind} />
      {first.endpoint && `, for ${first.endpoint}`}
    </strong>
  );
}

function SideFigure({ label, side, answer }: { label: string; side: DiffSide; answer: DiffAnswer }): ReactNode {
  const inAll = answer.per === 'second' ? `${formatRate(averageRateOf(side), answer)} in all` : '';
  const perRequest = side.perRequest ? `${formatWeight(side.perRequest, answer.unit)} a request` : '';
  const note = (
    <>
      {[plural(side.jvms, 'JVM'), perRequest || inAll].filter(Boolean).join(' · ')}
      <br />
      {formatRange(side)}
    </>
  );
  return <Figure label={`${label}, for each ${eachOf(answer)}`} value={formatRate(side.rate, answer)} note={note} />;
}

function RunFigure({ measure }: { measure: NonNullable<DiffAnswer['runs']>['measures'][number] }): ReactNode {
  const { name, unit, base, query, change, verdict } = measure;
  const note = (
    <>
      {formatWeight(base, unit)} to {formatWeight(query, unit)} <VerdictBadge verdict={verdict} />
    </>
  );
  return <Figure label={`${name}, for each run`} value={formatChange(change)} note={note} />;
}

/** What was found, what it rests on, and how the whole changed. */
export function Summary({ answer }: { answer: DiffAnswer }): ReactNode {
  const { total, query, base } = answer;
  const totalNote = total && (
    <>
      {formatInterval(total)}{' '}
      {query.perRequest || answer.runs ? (
        <VerdictBadge verdict={total.verdict} />
      ) : (
        <span title={TOTAL_ADVICE}>
          <br />
          Traffic, or the speed of all code
        </span>
      )}
    </>
  );
  return (
    <>
      <div className="comparison-top">
        <section className="figure headline" aria-label="Outcome">
          <Headline answer={answer} />
          <span className="note">
            {withLocalTimes(answer.reason)} {base.warmUpWeight + query.warmUpWeight > 0 && 'Warm-up is left out. '}
            {describeJit(answer)}
          </span>
        </section>
        <SideFigure label="Base" side={base} answer={answer} />
        <SideFigure label="Query" side={query} answer={answer} />
        <Figure
          label={`Total, for each ${query.perRequest ? 'request' : eachOf(answer)}`}
          value={total ? formatChange(total.change) : '–'}
          note={totalNote}
        />
      </div>
      {answer.runs && (
        <div className="comparison-top">
          {answer.runs.measures.map((measure) => (
            <RunFigure key={measure.name} measure={measure} />
          ))}
        </div>
      )}
      <WarningsOnce warnings={distinctWarnings(answer)} />
    </>
  );
}
