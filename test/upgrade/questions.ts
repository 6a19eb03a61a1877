import { DAY_MS, floorTo, HOUR_MS, MINUTE_MS } from '../../profile/time.ts';
import type { Server } from '../support/server.ts';
import { ask } from './fixture.ts';
import { LAST_VISIT_MS, VISIT_AGES_MS } from './history.ts';

const SHOP = 'cpu{service_name="shop"}';
const TYPES = ['cpu', 'wall', 'alloc', 'lock', 'calls'];
/** The clock and the wording are no part of what is stored. */
const UNRECORDED = ['nowMs', 'completeUntilMs', 'warnings', 'reason'];

function question(route: string, parameters: Record<string, string | number>): string {
  return `${route}?${new URLSearchParams(Object.entries(parameters).map(([name, value]) => [name, String(value)]))}`;
}

function questions(dashboardIds: string[]): string[] {
  const recent = { from: LAST_VISIT_MS - HOUR_MS, to: LAST_VISIT_MS };
  const days = VISIT_AGES_MS.map((ageMs) => {
    const from = floorTo(LAST_VISIT_MS - ageMs, DAY_MS);
    return { from, to: Math.min(from + DAY_MS, LAST_VISIT_MS) };
  });
  const always = { from: days[0].from, to: LAST_VISIT_MS };
  return [
    ...['types', 'rules', 'rules/log', 'sampling', 'findings', 'agents', 'tokens'],
    ...['dashboards', ...dashboardIds.map((id) => `dashboards/${id}`)],
    ...TYPES.map((query) => question('functions', { query, ...always })),
    ...['services', 'labels', 'code'].map((route) => question(route, always)),
    question('calls', { query: 'calls', ...always }),
    question('timeline', { ...always, splitBy: 'version' }),
    ...days.flatMap((range) => ['functions', 'flamegraph'].map((route) => question(route, range))),
    ...days
      .slice(1)
      .flatMap((range) => [
        question('timeline', { query: SHOP, ...range, splitBy: 'host' }),
        question('functions', { query: 'inuse_space', ...range }),
      ]),
    question('functions', { query: 'cpu{host="web-1"}', ...recent }),
    question('functions', { from: LAST_VISIT_MS - 15 * MINUTE_MS + 15_000, to: LAST_VISIT_MS }),
    question('function/lines', { query: SHOP, name: 'shop.Tax.rate', ...recent }),
    question('export', { query: 'alloc', format: 'collapsed', ...recent }),
    question('diff', { query: 'cpu{version="2"}', base: 'cpu{service_name="shop",version="1"}', ...recent }),
  ];
}

export async function recordAnswers(server: Server): Promise<Record<string, unknown>> {
  const answers: Record<string, unknown> = {};
  const { dashboards } = (await ask(server, 'dashboards')) as { dashboards: { id: string }[] };
  for (const each of questions(dashboards.map(({ id }) => id))) {
    const answer = await ask(server, each);
    // A comparison's statistics may improve. Its verdicts on so plain a case may not change.
    const onlyFields = each.startsWith('diff') && ['functions', 'name', 'verdict'];
    const text = onlyFields
      ? JSON.stringify(answer, onlyFields)
      : JSON.stringify(answer, (name, value) => (UNRECORDED.includes(name) ? undefined : value));
    answers[each] = JSON.parse(text);
  }
  return answers;
}
