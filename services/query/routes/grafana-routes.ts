import { Type } from 'typebox';
import { quote } from '../../../profile/errors.ts';
import { QuerierService } from '../../../proto/gen/outside/querier_pb.ts';
import { READ } from '../../../runtime/access/needs.ts';
import { bytesOf, CONNECT_TYPE, encodingOf, sendMessage } from '../../../runtime/foreign-routes.ts';
import { MAX_CALL_BYTES, querierViews } from '../grafana/grafana-views.ts';
import { RenderDiffQuery, RenderQuery, render } from '../grafana/render.ts';
import { route } from './route.ts';

const QUERIER = `/${QuerierService.typeName}`;
const SETTINGS = '/settings.v1.SettingsService';
const CATALOG_METHODS = ['ProfileTypes', 'LabelNames', 'LabelValues', 'Series', 'GetProfileStats'];

const connect = { method: 'POST', access: READ, isConnect: true, options: { bodyLimit: MAX_CALL_BYTES } } as const;

const querierRoutes = Object.entries(querierViews).map(([method, querierView]) =>
  route({
    ...connect,
    path: `${QUERIER}/${method}`,
    view: querierView,
    readsNoStacks: () => CATALOG_METHODS.includes(method),
    async handle({ request, reply, view }) {
      const encoding = encodingOf(request, CONNECT_TYPE);
      const isGzipped = request.headers['content-encoding'] === 'gzip';
      return sendMessage(
        reply,
        CONNECT_TYPE,
        await view({ query: method, body: bytesOf(request), encoding, isGzipped }),
      );
    },
  }),
);

const unimplementedRoutes = [QUERIER, SETTINGS].map((service) =>
  route({
    ...connect,
    path: `${service}/:method`,
    params: Type.Object({ method: Type.String() }),
    handle({ params: { method }, reply }) {
      const message = `Fleetflame does not offer ${quote(method)}.`;
      return reply.status(501).send({ code: 'unimplemented', message });
    },
  }),
);

/** What Grafana's Pyroscope data source and Profiles Drilldown call. */
export const grafanaRoutes = [
  ...querierRoutes,
  // With no settings stored, Profiles Drilldown uses its defaults.
  route({ ...connect, path: `${SETTINGS}/Get`, handle: ({ reply }) => sendMessage(reply, CONNECT_TYPE) }),
  ...unimplementedRoutes,
  route({
    method: 'GET',
    path: '/pyroscope/render',
    summary: "A flame graph in Pyroscope's form, for Profiles Drilldown",
    access: READ,
    query: RenderQuery,
    view: render,
    async handle({ query, reply, view }) {
      const json = await view({ query: query.query, sides: [query], maxNodes: query['max-nodes'] ?? query.maxNodes });
      return reply.type('application/json').send(json);
    },
  }),
  route({
    method: 'GET',
    path: '/pyroscope/render-diff',
    summary: "Two flame graphs in Pyroscope's form, for Profiles Drilldown",
    access: READ,
    query: RenderDiffQuery,
    view: render,
    async handle({ query, reply, view }) {
      const sides = [
        { query: query.leftQuery, from: query.leftFrom, until: query.leftUntil },
        { query: query.rightQuery, from: query.rightFrom, until: query.rightUntil },
      ];
      const json = await view({ query: query.rightQuery, sides, maxNodes: query['max-nodes'] ?? query.maxNodes });
      return reply.type('application/json').send(json);
    },
  }),
];
