import { ChevronDown, ChevronUp, TriangleAlert } from 'lucide-react';
import { type ReactNode, useState } from 'react';
import { INSTANCE_LABEL } from '../../profile/labels.ts';
import { groupBy } from '../../profile/lists.ts';
import { type SignalName, signalOf } from '../../profile/signals.ts';
import type { SignalsAnswer } from '../../services/query/api/signals-schema.ts';
import { IconButton, Select } from '../components/controls.tsx';
import { Empty, Loaded, WarningsOnce } from '../components/states.tsx';
import { type Column, Table } from '../components/table.tsx';
import { useLabelNames } from '../components/use-labels.ts';
import { countText } from '../lib/format.ts';
import { change, useParameter } from '../lib/location.ts';
import { withLabel } from '../lib/query-text.ts';
import { changeSelection, type Selection, useSelection } from '../lib/use-selection.ts';
import { SignalChart } from './signal-chart.tsx';
import { LANE_SIGNALS, MAIN_SIGNALS, SignalLanes } from './signal-lanes.tsx';
import { findSignal, formatSignal, useSignals } from './use-signals.ts';

const WORST_ROWS = 5;

type Group = NonNullable<SignalsAnswer['groups']>[number];

function signalColumn(name: SignalName): Column<Group> {
  return {
    title: signalOf(name).title,
    hint: 'The mean of one JVM',
    sortKey: name,
    isNumeric: true,
    cell({ signals }) {
      const figures = signals.find((signal) => signal.name === name);
      return (
        figures && <span title={`Worst ${formatSignal(name, figures.max)}`}>{formatSignal(name, figures.mean)}</span>
      );
    },
  };
}

/** The JVMs, hosts or versions that have most of a signal. A click keeps only one. */
function WorstGroups({ selection }: { selection: Selection }): ReactNode {
  const { query } = useSelection();
  const [groupBy, setGroupBy] = useState(INSTANCE_LABEL);
  const [sort, setSort] = useState<SignalName>('gc_pause');
  const labels = useLabelNames(selection);
  const result = useSignals(selection, { groupBy, sort, limit: WORST_ROWS, points: 1 });
  const nameColumn: Column<Group> = {
    title: groupBy,
    cell: ({ name }) => (
      <button
        type="button"
        className="clip"
        title={`Show only ${name}`}
        onClick={() => changeSelection({ q: withLabel(query, groupBy, name) })}
      >
        {name || '(none)'}
      </button>
    ),
  };
  const { groups = [], groupCount = 0 } = result.data ?? {};
  return (
    <div className="worst-groups">
      <div className="toolbar">
        <Select label="Worst by" value={groupBy} options={labels} onChange={setGroupBy} />
        {groupCount > groups.length && <span className="note">{countText(groups.length, groupCount)}</span>}
      </div>
      <Loaded result={result}>
        {(answer) => (
          <Table
            columns={[
              nameColumn,
              ...[...MAIN_SIGNALS, 'resident_memory' as const]
                .filter((name) => findSignal(answer, name))
                .map(signalColumn),
            ]}
            rows={groups}
            keyOf={({ name }) => name}
            sort={sort}
            onSort={(name) => setSort(name as SignalName)}
          />
        )}
      </Loaded>
    </div>
  );
}

function missingOf({ missing }: SignalsAnswer, names?: SignalName[]): string[] {
  const wanted = missing.filter(({ name }) => names?.includes(name) ?? true);
  return Array.from(
    groupBy(wanted, ({ reason }) => reason),
    ([reason, alike]) => `${alike.map(({ name }) => signalOf(name).title).join(', ')}: not known. ${reason}`,
  );
}

/** Goes under a timeline in its card, and lines up with its plot. Services that have no signals show nothing. */
export function SignalStrip({ selection }: { selection: Selection }): ReactNode {
  const { data, error, isPlaceholderData } = useSignals(selection);
  const isOpen = useParameter('signals') === 'all';
  if (error) return <p className="signal-strip note">No signals: {error.message}</p>;
  if (!data || data.signals.length === 0) return null;
  return (
    <div className={`signal-strip ${isOpen ? 'open' : ''}`} aria-busy={isPlaceholderData}>
      <IconButton
        icon={isOpen ? ChevronUp : ChevronDown}
        label={isOpen ? 'Show fewer signals' : 'Show all signals, and the worst JVMs'}
        className="quiet"
        aria-expanded={isOpen}
        onClick={() => change({ signals: isOpen ? undefined : 'all' })}
      />
      {!isOpen && data.warnings.length > 0 && (
        <span className="repeated" role="img" aria-label="Warnings about the signals" title={data.warnings.join('\n')}>
          <TriangleAlert />
        </span>
      )}
      <SignalLanes answer={data} names={isOpen ? LANE_SIGNALS : MAIN_SIGNALS} />
      {isOpen && <WorstGroups selection={selection} />}
      {isOpen && <p className="note">{[...data.warnings, ...missingOf(data)].join(' ')}</p>}
    </div>
  );
}

/** One signal beside its limit, or else all of them. */
export function SignalPanel({ selection, signal }: { selection: Selection; signal?: SignalName }): ReactNode {
  const limit = signal && signalOf(signal).limit;
  return (
    <Loaded result={useSignals(selection)}>
      {(answer) => (
        <>
          {answer.signals.length === 0 || (signal && !findSignal(answer, signal)) ? (
            <Empty title="No signals">
              {(signal && missingOf(answer, [signal])[0]) ?? 'Check the selector and the range.'}
            </Empty>
          ) : signal ? (
            <SignalChart answer={answer} names={limit ? [signal, limit] : [signal]} />
          ) : (
            <SignalLanes answer={answer} names={LANE_SIGNALS} />
          )}
          <WarningsOnce warnings={answer.warnings} />
        </>
      )}
    </Loaded>
  );
}
