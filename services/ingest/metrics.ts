import type { Counter } from '@opentelemetry/api';
import { meter, secondsHistogram } from '../../runtime/telemetry.ts';

function counter(name: string, description: string): Counter {
  const created = meter().createCounter(`fleetflame_ingest_${name}`, { description });
  created.add(0);
  return created;
}

export class IngestMetrics {
  readonly windows = meter().createCounter('fleetflame_ingest_windows', {
    description: 'Windows answered, by outcome: stored, duplicate, rejected or retry.',
  });
  readonly stackIds = counter('stack_ids', 'Stack ids in windows received.');
  readonly stacksReceived = counter(
    'stacks_received',
    'Stacks that had to travel. One less this over ids is the dedup rate.',
  );
  readonly droppedSamples = counter('dropped_samples', 'Samples that stored windows report as lost on their host.');
  readonly movedWindows = counter('moved_windows', 'Windows stored at their arrival time, because of a wrong clock.');
  readonly expiredWindows = counter('expired_windows', 'Windows rejected because they are older than retention.');
  readonly overQuotaWindows = counter(
    'over_quota_windows',
    'Windows with weight under [over quota] or in an overflow series.',
  );
  readonly lag = secondsHistogram('fleetflame_ingest_lag_seconds', "From a window's end to its commit.");
  readonly ackTime = secondsHistogram('fleetflame_ingest_ack_seconds', "From a window's arrival to its commit.");
  readonly streams = meter().createUpDownCounter('fleetflame_ingest_streams', {
    description: 'Open streams of daemons.',
  });
  readonly heldBytes = meter().createObservableGauge('fleetflame_ingest_held_bytes', {
    description:
      'Memory of the windows that await their commit. Daemons are slowed down past half of --ingest-memory, or a quarter for one service.',
  });
}
