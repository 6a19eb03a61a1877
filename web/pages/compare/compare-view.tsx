import type { ReactNode } from 'react';
import type { DiffAnswer } from '../../../services/query/api/diff.ts';
import { Card } from '../../components/card.tsx';
import { SearchBox, Segmented } from '../../components/controls.tsx';
import { Empty, Loaded } from '../../components/states.tsx';
import { DiffGraph } from '../../flame/diff-graph.tsx';
import { useApi } from '../../lib/api.ts';
import { completeBase } from '../../lib/comparisons.ts';
import { change, useParameter, useParameters } from '../../lib/location.ts';
import type { Selection } from '../../lib/selection.ts';
import { BaseBar, QuickChoices } from './base-bar.tsx';
import { ChangeTable } from './change-table.tsx';
import { Summary } from './summary.tsx';

const BASE_PARAMETERS = ['base', 'baseFrom', 'baseTo'];
const MAX_ROWS = 2000;

function Results({
  answer,
  selection,
  base,
}: {
  answer: DiffAnswer;
  selection: Selection;
  base: Partial<Selection>;
}): ReactNode {
  const [search, picked] = [useParameter('search'), useParameter('fn')];
  const shown = useParameter('widths') === 'base' ? 'base' : 'query';
  // The answer's start holds still, where one worked out from the clock would ask again at each render.
  const from = base.from || (base.to && String(answer.base.fromMs));
  const sides = {
    query: selection,
    base: completeBase(selection, { base: base.query, baseFrom: from, baseTo: base.to }),
  };
  return (
    <div className="page-rows">
      <Summary answer={answer} />
      <div className="stacks differences fill">
        <Card
          title="Differential flame graph"
          actions={
            <>
              <SearchBox
                parameter="search"
                label="Search frames"
                onInput={() => picked && change({ fn: undefined }, { replace: true })}
              />
              <Segmented
                label="Widths"
                value={shown}
                options={[
                  ['query', 'Query'],
                  ['base', 'Base'],
                ]}
                onChange={(side) => change({ widths: side === 'base' ? side : undefined })}
              />
            </>
          }
        >
          <DiffGraph {...{ sides, answer, shown, search, picked }} />
        </Card>
        <ChangeTable {...{ answer, search, picked }} />
      </div>
    </div>
  );
}

export function CompareView({ selection }: { selection: Selection }): ReactNode {
  const parameters = useParameters();
  const value = (name: string): string | undefined => parameters.get(name) || undefined;
  const [base, baseFrom, baseTo] = BASE_PARAMETERS.map(value);
  const [requests, baseRequests] = [value('requests'), value('baseRequests')];
  // The counts are typed one after the other, and the first alone is no mistake.
  const counts = requests && baseRequests ? { requests: Number(requests), baseRequests: Number(baseRequests) } : {};
  const hasBase = !!(base || baseFrom || baseTo);
  const question = { ...selection, base, baseFrom, baseTo, ...counts, warmUp: value('warmUp'), limit: MAX_ROWS };
  const result = useApi('diff', question, { enabled: hasBase });
  return (
    <>
      <div className="toolbar">
        <QuickChoices />
      </div>
      <BaseBar />
      {hasBase ? (
        <Loaded result={result}>
          {(answer) => <Results {...{ answer, selection }} base={{ query: base, from: baseFrom, to: baseTo }} />}
        </Loaded>
      ) : (
        <Empty title="Choose what to compare against">
          <p>Pick a release, a canary or an earlier time above, or write any base of your own.</p>
        </Empty>
      )}
    </>
  );
}
