import { b64encode } from 'k6/encoding';
import { RUN_MS, type Run, settings } from './settings.ts';
import { ID_BYTES, stackId } from './stacks.ts';

export { host } from './ingest.ts';
export { checkTotals as teardown, reader } from './queries.ts';

/** After this much more than its planned time, a run is cut off and fails on its totals. */
const OVERTIME_MS = 120_000;
const bounds = { executor: 'per-vu-iterations', maxDuration: `${RUN_MS + OVERTIME_MS}ms`, gracefulStop: '0s' };

export const options = {
  scenarios: {
    ingest: { ...bounds, exec: 'host', vus: settings.hosts, iterations: 1 },
    queries: { ...bounds, exec: 'reader', vus: settings.readers, iterations: settings.queriesPerReader },
  },
  thresholds: {
    checks: ['rate==1'],
    http_req_failed: ['rate==0'],
    ingest_errors: ['count==0'],
    windows_stored: [`count==${settings.hosts * settings.jvmsPerHost * settings.windows}`],
    ack_duration: settings.ackMs > 0 ? [`p(99)<${settings.ackMs}`] : [],
    http_req_duration: settings.queryMs > 0 ? [`p(95)<${settings.queryMs}`] : [],
  },
  summaryTrendStats: ['med', 'p(95)', 'p(99)', 'max'],
  setupTimeout: '10m',
};

export function setup(): Run {
  const ids = new Uint8Array(settings.stacks * ID_BYTES);
  for (let stack = 0; stack < settings.stacks; stack++) ids.set(stackId(stack), stack * ID_BYTES);
  const startMs = Date.now();
  return { id: startMs.toString(36), startMs, stackIds: b64encode(ids.buffer) };
}
