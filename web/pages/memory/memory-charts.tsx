import type { ReactNode } from 'react';
import { type SignalName, signalOf } from '../../../profile/signals.ts';
import { Card } from '../../components/card.tsx';
import { Empty, Loaded, WarningsOnce } from '../../components/states.tsx';
import type { Selection } from '../../lib/use-selection.ts';
import { SignalChart } from '../../signals/signal-chart.tsx';
import { findSignal, useSignals } from '../../signals/use-signals.ts';

const LEVELS: SignalName[] = ['heap_after_gc', 'resident_memory'];

/** The heap and the process, each under its limit. */
export function MemoryCharts({ selection }: { selection: Selection }): ReactNode {
  return (
    <Card title="Memory over time" note="for each JVM; drag to choose two moments" className="chart-card tall">
      <Loaded result={useSignals(selection)}>
        {(answer) => (
          <>
            <div className="memory-charts">
              {LEVELS.map((name) => {
                const { title, limit, whenAbsent } = signalOf(name);
                return findSignal(answer, name) ? (
                  <SignalChart key={name} answer={answer} names={limit ? [name, limit] : [name]} />
                ) : (
                  <Empty key={name} title={`${title} is not known here`}>
                    {whenAbsent}
                  </Empty>
                );
              })}
            </div>
            <WarningsOnce warnings={answer.warnings} />
          </>
        )}
      </Loaded>
    </Card>
  );
}
