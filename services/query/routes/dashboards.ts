import type { FastifyReply } from 'fastify';
import { Type } from 'typebox';
import { Value } from 'typebox/value';
import type { ServiceLimit } from '../../../profile/access.ts';
import { quote, UserError } from '../../../profile/errors.ts';
import { checkLabel, SERVICE_LABEL } from '../../../profile/labels.ts';
import { parseRange } from '../../../profile/time.ts';
import { ADMIN, READ, SAVE_DASHBOARD } from '../../../runtime/access/needs.ts';
import {
  dashboardNotFound,
  deleteDashboard,
  insertDashboard,
  listDashboards,
  readDashboard,
  updateDashboard,
} from '../../../store/dashboards.ts';
import {
  DASHBOARD_FORMAT_VERSION,
  Dashboard,
  DashboardId,
  DashboardList,
  DashboardRemoval,
  DashboardUpdate,
  GRID_COLUMNS,
  MAX_DASHBOARD_BYTES,
  type Panel,
  SavedDashboard,
} from '../api/dashboards.ts';
import { Creation } from '../api/rules.ts';
import { SPLIT_BY_POOL } from '../api/timeline.ts';
import type { Api, QueryContext } from '../context.ts';
import { panelError } from '../views/panels.ts';
import { checkDashboardWithin, isDashboardVisible, subjectOf } from './visible-dashboards.ts';

const PATH = '/api/v1/dashboards';
/** What `jsonb` cannot hold: a NUL, or half of a surrogate pair. */
const UNSTORABLE = /[\0\p{Cs}]/u;

function checkLabelName(name: string): void {
  if (name !== SERVICE_LABEL) checkLabel(name, '');
}

function checkPanel(panel: Panel): void {
  const { splitBy, x, w, kind, function: functionName } = panel;
  try {
    if (splitBy && splitBy !== SPLIT_BY_POOL) checkLabelName(splitBy);
    if (kind === 'timeline' && splitBy === SPLIT_BY_POOL && functionName) {
      throw new UserError("One function's timeline cannot be split by thread pool. Remove one of the two.");
    }
    if (functionName && panel.focus && functionName !== panel.focus) {
      throw new UserError('"function" is another name for "focus", and the two differ. Remove one.');
    }
    if (x + w > GRID_COLUMNS) throw new UserError(`It reaches past the grid. Keep x + w at most ${GRID_COLUMNS}.`);
  } catch (error) {
    throw panelError(panel, error);
  }
}

function checkUnique(values: string[], what: string): void {
  const repeated = values.find((value, index) => values.indexOf(value) !== index);
  if (repeated !== undefined) throw new UserError(`Two ${what} ${quote(repeated)}. Change or remove one.`);
}

/** Runs before the schema, whose complaints about a later format would mislead. */
function checkFormat(document: unknown): void {
  const version = (document as Partial<Dashboard> | null | undefined)?.formatVersion;
  if (version === DASHBOARD_FORMAT_VERSION) return;
  throw new UserError(
    typeof version === 'number' && version > DASHBOARD_FORMAT_VERSION
      ? `The dashboard has format version ${version}, and this server reads version ${DASHBOARD_FORMAT_VERSION}. Upgrade Fleetflame.`
      : `This is not a Fleetflame dashboard, which has "formatVersion": ${DASHBOARD_FORMAT_VERSION}. Export one to see the format.`,
  );
}

/** What the schema cannot check. Returns the dashboard without the fields that the schema does not know. */
async function checked(body: Dashboard, view: QueryContext['view'], reply: FastifyReply): Promise<Dashboard> {
  const dashboard = Value.Clean(Dashboard, body) as Dashboard;
  const { title, from, to, variables, panels } = dashboard;
  const texts = [dashboard, ...variables, ...panels]
    .flatMap(Object.values)
    .filter((value) => typeof value === 'string');
  const unstorable = texts.find((text) => UNSTORABLE.test(text));
  if (unstorable)
    throw new UserError(`The text ${quote(unstorable)} has a character that cannot be stored. Remove it.`);
  if (title.trim() === '') throw new UserError('The dashboard has no title. Give it one.');
  parseRange(from, to, Date.now());
  for (const { label } of variables) checkLabelName(label);
  checkUnique(
    variables.map(({ label }) => label),
    'variables have the label',
  );
  checkUnique(
    panels.map(({ id }) => id),
    'panels have the id',
  );
  for (const panel of panels) checkPanel(panel);
  await view('checkPanelQueries', { query: title, panels }, reply);
  return dashboard;
}

export function addDashboardRoutes(app: Api, { sql, view }: QueryContext): void {
  const readVisible = async (limit: ServiceLimit, id: string): Promise<SavedDashboard> => {
    const saved = await readDashboard<Dashboard>(sql, id);
    if (!isDashboardVisible(limit, saved, subjectOf(saved.dashboard))) throw dashboardNotFound(id);
    return saved;
  };
  app.get(
    PATH,
    { config: { access: READ }, schema: { summary: 'The saved dashboards', response: { 200: DashboardList } } },
    async ({ grant }) => ({
      dashboards: (await listDashboards(sql)).filter((listed) => isDashboardVisible(grant.services, listed, listed)),
    }),
  );
  app.get(
    `${PATH}/:id`,
    {
      config: { access: READ },
      schema: { summary: 'One saved dashboard', params: DashboardId, response: { 200: SavedDashboard } },
    },
    ({ params, grant }) => readVisible(grant.services, params.id),
  );
  app.post(
    PATH,
    {
      config: { access: SAVE_DASHBOARD },
      bodyLimit: MAX_DASHBOARD_BYTES,
      preValidation: async ({ body }) => checkFormat(body),
      schema: {
        summary: 'Save a new dashboard, or import an exported one',
        querystring: Creation,
        body: Dashboard,
        response: { 201: SavedDashboard },
      },
    },
    async ({ body, query, grant }, reply) => {
      const dashboard = await checked(body, view, reply);
      checkDashboardWithin(grant.services, dashboard);
      const saved = await insertDashboard(sql, dashboard, query.requestKey);
      return reply
        .code(201)
        .header('location', `${PATH}/${saved.id}`)
        .send({ ...saved, dashboard });
    },
  );
  app.put(
    `${PATH}/:id`,
    {
      config: { access: SAVE_DASHBOARD },
      bodyLimit: MAX_DASHBOARD_BYTES,
      preValidation: async ({ body }) => body?.dashboard && checkFormat(body.dashboard),
      schema: {
        summary: 'Save over a dashboard, unless it has changed since `revision`',
        params: DashboardId,
        body: DashboardUpdate,
        response: { 200: SavedDashboard },
      },
    },
    async ({ params, body, grant: { services } }, reply) => {
      const dashboard = await checked(body.dashboard, view, reply);
      checkDashboardWithin(services, (await readVisible(services, params.id)).dashboard);
      checkDashboardWithin(services, dashboard);
      return { ...(await updateDashboard(sql, params.id, body.revision, dashboard)), dashboard };
    },
  );
  app.delete(
    `${PATH}/:id`,
    {
      config: { access: ADMIN },
      schema: {
        summary: 'Delete a dashboard',
        params: DashboardId,
        querystring: DashboardRemoval,
        response: { 204: Type.Null() },
      },
    },
    async ({ params, query, grant: { services } }, reply) => {
      checkDashboardWithin(services, (await readVisible(services, params.id)).dashboard);
      await deleteDashboard(sql, params.id, query.revision);
      return reply.code(204).send(null);
    },
  );
}
