import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { packagePath } from '../runtime/package.ts';

const TABLES =
  /\b(?:from|join|into|update)\s+(segments|segment_ids|name_blocks|(?:long_)?summaries|instance_totals|series|series_groups|receipts|losses|service_days|format1_\w+)\b(?![.'])/;
/** `service_id` equals one value, or an insert gives it first. */
const ONE_SERVICE =
  /(?<!sql`)service_id = (?:\$\{|service\b)|\$\{ofService\(|\binto [^;]*?\b(?:select|values)\s*\(?(?:\$\{service(?:Id|\.id)\}|service,)/;

/** The functions whose statements span services, and why. Only retention's may write. */
const ACROSS_SERVICES = {
  'A selector may match any service': [
    'listGroups',
    'listSeries',
    'fromChosenSeries',
    'listTypes',
    'listTypeLifetimes',
    'listVersionLives',
    'seriesSince',
    'listExits',
  ],
  'An answer about hundreds of services would otherwise take statements for each': [
    'fromSummaries',
    'readBlobs',
    'holdsAtMost',
    'sumInstanceTotals',
    'visitWindows',
    'someWindows',
    'lossesIn',
  ],
  'Its rows are of one service, which its text does not show': ['writeSummaries'],
  "Retention frees a day's partitions, and old receipts, for all at once": [
    'keepersOf',
    'freePartitions',
    'deleteOldReceipts',
  ],
};

/** The outermost `sql` template literals of a source file, each with the function or method that it is in. */
function statementsOf(source: string): { owner: string; text: string }[] {
  const statements = [];
  const start = /\b(?:sql|pool|locked|transaction)(?:<[^`]*?>)?`/g;
  for (let found = start.exec(source); found; found = start.exec(source)) {
    let end = start.lastIndex;
    for (const closers = ['`']; closers.length > 0; end++) {
      const isText = closers.at(-1) === '`';
      if (source[end] === closers.at(-1)) closers.pop();
      else if (source[end] === '{' && (!isText || source[end - 1] === '$')) closers.push('}');
      else if (source[end] === '`') closers.push('`');
    }
    const owners = source
      .slice(0, found.index)
      .matchAll(/^(?:(?:export )?(?:async )?function\*? | {2}(?:private )?async )(\w+)/gm);
    statements.push({ owner: [...owners].at(-1)?.[1] ?? '', text: source.slice(start.lastIndex, end) });
    start.lastIndex = end;
  }
  return statements;
}

const spansServices = (text: string) => TABLES.test(text) && !ONE_SERVICE.test(text);

test('a statement that names no one service is noticed', () => {
  const source = [
    'function list() {',
    '  return sql<Row[]>`select from series where service_id = any(@{ids}) @{sql`limit 1`}`;',
    '}',
  ];
  const [statement] = statementsOf(source.join('\n').replaceAll('@', '$'));
  expect([statement.owner, spansServices(statement.text)]).toEqual(['list', true]);
});

test('each statement on a table of samples names one service, but for those with a reason', () => {
  const statements = ['store', 'services', 'cli'].flatMap((folder) =>
    readdirSync(packagePath(folder), { recursive: true })
      .filter((file) => /(?<!\.test)\.ts$/.test(file))
      .flatMap((file) => statementsOf(readFileSync(packagePath(join(folder, file)), 'utf8'))),
  );
  const migration = readFileSync(packagePath('migrations', '0020_shards.sql'), 'utf8');
  const ofCommit = migration.slice(migration.indexOf('create function')).split(';');
  statements.push(...ofCommit.map((text) => ({ owner: 'commit_windows', text })));
  expect(statements.filter(({ text }) => TABLES.test(text)).length).toBeGreaterThan(40);
  const owners = new Set(statements.filter(({ text }) => spansServices(text)).map(({ owner }) => owner));
  expect([...owners].sort()).toEqual(Object.values(ACROSS_SERVICES).flat().sort());
});
