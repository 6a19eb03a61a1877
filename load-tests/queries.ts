import { check, sleep } from 'k6';
import execution from 'k6/execution';
import http from 'k6/http';
import { authorisation, PERIOD_NS, RUN_MS, type Run, serviceName, settings } from './settings.ts';

type Parameters = Record<string, string | number>;

function get(route: string, parameters: Parameters): { status: number; json(path: string): unknown } {
  const pairs = Object.entries(parameters).map(([name, value]) => `${name}=${encodeURIComponent(value)}`);
  return http.get(`${settings.url}/api/v1/${route}?${pairs.join('&')}`, {
    headers: authorisation('READ'),
    tags: { name: route },
  });
}

/** Asks for the next of the views that someone on call would open, over the last hour. */
export function reader(run: Run): void {
  const jvm = Math.floor(Math.random() * settings.hosts * settings.jvmsPerHost);
  // A pattern, since an exact name is refused until its service has sent something.
  const query = `cpu{service_name=~"${serviceName(jvm)}"}`;
  const views: [string, Parameters][] = [
    ['flamegraph', { query }],
    ['functions', { query }],
    ['timeline', { query }],
    ['labels', { query }],
    ['services', { query: 'cpu' }],
    ['flamegraph', { query: `cpu{instance="${run.id}-${jvm}"}` }],
  ];
  const [route, parameters] = views[execution.scenario.iterationInTest % views.length];
  check(get(route, parameters), { 'a query is answered': ({ status }) => status === 200 });
  sleep(RUN_MS / settings.queriesPerReader / 1000);
}

export function checkTotals(run: Run): void {
  const { hosts, jvmsPerHost, windows, samples, windowMs } = settings;
  const range = { from: run.startMs - windowMs, to: Date.now() + 1 };
  check(get('functions', { query: `cpu{load_run="${run.id}"}`, ...range }).json('total'), {
    'the stored total equals the sent total': (total) => total === hosts * jvmsPerHost * windows * samples * PERIOD_NS,
  });
}
