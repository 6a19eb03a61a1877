import compress from '@fastify/compress';
import type { FastifyReply } from 'fastify';
import { UserError } from '../../profile/errors.ts';
import type { Keyring } from '../../runtime/access/keyring.ts';
import { secondsHistogram, traced } from '../../runtime/telemetry.ts';
import { ThreadPool } from '../../runtime/threads.ts';
import type { DatabaseAddress, Sql } from '../../store/database.ts';
import { budgetsFor, type GivenBudgets } from './budgets.ts';
import type { Api, QueryContext } from './context.ts';
import { addGrafanaRoutes } from './grafana/routes.ts';
import { addAgentRoutes } from './routes/agents.ts';
import { addCallRoutes } from './routes/calls.ts';
import { addCodeRoutes } from './routes/code.ts';
import { addComparisonRoutes } from './routes/comparisons.ts';
import { addDashboardRoutes } from './routes/dashboards.ts';
import { addProfileRoutes } from './routes/profiles.ts';
import { addRuleRoutes } from './routes/rules.ts';
import { addStorageRoutes } from './routes/storage.ts';
import { addSessionRoutes, addTokenRoutes } from './routes/tokens.ts';
import { addWebRoutes } from './routes/web.ts';
import type { ViewTasks, ViewThreadSettings } from './view-thread.ts';
import type { Views } from './views/index.ts';

/** Requests that one thread is handed. Its `Lanes` run a few at a time, and let light ones pass the rest. */
const REQUESTS_PER_THREAD = 250;

/** Adds the query service's routes and the dashboard. Its threads stop when `app` closes. */
export async function addQueryRoutes(
  app: Api,
  sql: Sql,
  keyring: Keyring,
  settings: GivenBudgets & { database: DatabaseAddress },
): Promise<void> {
  const { threads, ...budgets } = budgetsFor(settings);
  const perThread: ViewThreadSettings = { ...budgets, database: settings.database };
  const pool = new ThreadPool<ViewTasks>(new URL('view-thread.js', import.meta.url), perThread, {
    threads,
    tasksPerThread: REQUESTS_PER_THREAD,
  });
  pool.warmUp();
  app.addHook('onClose', () => pool.stop());
  const queryTime = secondsHistogram('fleetflame_query_seconds', 'Time that queries take, by view and outcome.');

  async function view<Name extends keyof Views>(
    name: Name,
    parameters: Parameters<Views[Name]>[1],
    reply: FastifyReply,
  ): Promise<Awaited<ReturnType<Views[Name]>>> {
    const left = new AbortController();
    reply.raw.once('close', () => left.abort());
    const startedMs = performance.now();
    let outcome = 'answered';
    try {
      const answer = await traced(`query.${name}`, { query: parameters.query }, () =>
        pool.run('view', { name, parameters, limit: reply.request.grant.services }, left.signal),
      );
      return answer as Awaited<ReturnType<Views[Name]>>;
    } catch (error) {
      outcome = left.signal.aborted ? 'cancelled' : error instanceof UserError ? 'refused' : 'failed';
      throw error;
    } finally {
      queryTime.record((performance.now() - startedMs) / 1000, { view: name, outcome });
    }
  }

  await app.register(compress, { encodings: ['gzip'], zlibOptions: { level: 1 }, globalDecompression: false });
  const context: QueryContext = { sql, keyring, view };
  addProfileRoutes(app, context);
  addCodeRoutes(app, context);
  addCallRoutes(app, context);
  addComparisonRoutes(app, context);
  addDashboardRoutes(app, context);
  addStorageRoutes(app, context);
  addAgentRoutes(app, context);
  addRuleRoutes(app, context);
  addSessionRoutes(app, context);
  addTokenRoutes(app, context);
  addGrafanaRoutes(app, context);
  await addWebRoutes(app);
}
