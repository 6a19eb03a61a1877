import { quote } from '../../../profile/errors.ts';
import { QuerierService } from '../../../proto/gen/outside/querier_pb.ts';
import { READ } from '../../../runtime/access/needs.ts';
import {
  bytesOf,
  CONNECT_TYPE,
  drainRefusedBodies,
  encodingOf,
  sendConnectErrors,
  sendMessage,
} from '../../../runtime/foreign-routes.ts';
import type { Api, QueryContext } from '../context.ts';
import { RenderDiffQuery, RenderQuery } from './render.ts';
import { NO_SPANS } from './stacks.ts';
import { MAX_CALL_BYTES, querierViews } from './views.ts';

const config = { access: READ };

const QUERIER = `/${QuerierService.typeName}`;
const SETTINGS = '/settings.v1.SettingsService';

function addConnectRoutes(scope: Api, { view }: QueryContext): void {
  sendConnectErrors(scope);
  drainRefusedBodies(scope);
  // Messages stay bytes here, since coding a large one would stall every other request.
  scope.removeAllContentTypeParsers();
  scope.addContentTypeParser('*', { parseAs: 'buffer' }, (_request, body, done) => done(null, body));
  const options = { bodyLimit: MAX_CALL_BYTES, config, schema: { hide: true } };
  for (const name of Object.keys(querierViews) as (keyof typeof querierViews)[]) {
    const method = name.replace('grafana', '');
    scope.post(`${QUERIER}/${method}`, options, async (request, reply) => {
      const encoding = encodingOf(request, CONNECT_TYPE);
      const isGzipped = request.headers['content-encoding'] === 'gzip';
      const answer = await view(name, { query: method, body: bytesOf(request), encoding, isGzipped }, reply);
      return sendMessage(reply, CONNECT_TYPE, answer);
    });
  }
  // With no settings stored, Profiles Drilldown uses its defaults.
  scope.post(`${SETTINGS}/Get`, options, (_request, reply) => sendMessage(reply, CONNECT_TYPE));
  for (const service of [QUERIER, SETTINGS]) {
    scope.post<{ Params: { method: string } }>(`${service}/:method`, options, ({ params: { method } }, reply) => {
      const message = method === 'SelectMergeSpanProfile' ? NO_SPANS : `Fleetflame does not offer ${quote(method)}.`;
      return reply.status(501).send({ code: 'unimplemented', message });
    });
  }
}

/** What Grafana's Pyroscope data source and Profiles Drilldown call. */
export function addGrafanaRoutes(app: Api, context: QueryContext): void {
  app.register(async (scope: Api) => addConnectRoutes(scope, context));
  app.get(
    '/pyroscope/render',
    {
      config,
      schema: { summary: "A flame graph in Pyroscope's form, for Profiles Drilldown", querystring: RenderQuery },
    },
    async ({ query }, reply) => {
      const parameters = { query: query.query, sides: [query], maxNodes: query['max-nodes'] ?? query.maxNodes };
      return reply.type('application/json').send(await context.view('grafanaRender', parameters, reply));
    },
  );
  app.get(
    '/pyroscope/render-diff',
    {
      config,
      schema: { summary: "Two flame graphs in Pyroscope's form, for Profiles Drilldown", querystring: RenderDiffQuery },
    },
    async ({ query }, reply) => {
      const sides = [
        { query: query.leftQuery, from: query.leftFrom, until: query.leftUntil },
        { query: query.rightQuery, from: query.rightFrom, until: query.rightUntil },
      ];
      const parameters = { query: query.rightQuery, sides, maxNodes: query['max-nodes'] ?? query.maxNodes };
      return reply.type('application/json').send(await context.view('grafanaRender', parameters, reply));
    },
  );
}
