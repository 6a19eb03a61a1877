import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { phasesOf, record, SLOW_PAYMENTS } from '../../bench/explain/record.ts';
import { readSpool, replay } from '../../bench/explain/replay.ts';
import type { ExplainAnswer } from '../../services/query/api/explain-schema.ts';
import { connect } from '../../store/database.ts';
import { temporaryFolder } from '../support/process.ts';
import { startOnPostgres } from '../support/server.ts';

test("a real service's slow dependency is explained, through the caller that waits for it", async () => {
  const folder = temporaryFolder();
  await record({ runs: [SLOW_PAYMENTS], phaseSeconds: 8, windowSeconds: 1 }, folder);
  const server = await startOnPostgres();
  const sql = connect({ url: server.options.databaseUrl }, 1);
  onTestFinished(() => Promise.all([sql.end(), server.stop()]));
  await replay(sql, 'shop', readSpool(join(folder, 'shop')), 'all types', 0);

  const [{ during }] = phasesOf(folder, SLOW_PAYMENTS);
  const parameters = { query: 'cpu{service_name="shop"}', from: during.fromMs, to: during.toMs };
  const { causes } = await server.get<ExplainAnswer>('explain', parameters);
  expect(causes).toContainEqual(
    expect.objectContaining({
      kind: 'wait',
      function: 'shop.Pool.query',
      caller: 'shop.Payment.charge',
      endpoints: ['GET /order'],
    }),
  );
});
