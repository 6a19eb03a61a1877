import { Value } from 'typebox/value';
import type { ServiceLimit } from '../../../profile/access.ts';
import { messageOf, quote, UserError } from '../../../profile/errors.ts';
import { checkLabel, SERVICE_LABEL } from '../../../profile/labels.ts';
import { compilePatterns, parseQuery } from '../../../profile/selector.ts';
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
import type { Sql } from '../../../store/database.ts';
import type { Reader } from '../../../store/selection/reader.ts';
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
} from '../api/dashboards-schema.ts';
import { Creation } from '../api/rules-schema.ts';
import { SPLIT_BY_POOL } from '../api/timeline-schema.ts';
import { route, urlOf } from './route.ts';
import { checkDashboardWithin, isDashboardVisible, subjectOf } from './visible-dashboards.ts';

/** What `jsonb` cannot hold: a NUL, or half of a surrogate pair. */
const UNSTORABLE = /[\0\p{Cs}]/u;

function checkLabelName(name: string): void {
  if (name !== SERVICE_LABEL) checkLabel(name, '');
}

function checkPanel(panel: Panel): void {
  const { splitBy, x, w, function: functionName } = panel;
  try {
    if (splitBy && splitBy !== SPLIT_BY_POOL) checkLabelName(splitBy);
    parseQuery(panel.query);
    if (panel.hide) compilePatterns([panel.hide]);
    if (functionName && panel.focus && functionName !== panel.focus) {
      throw new UserError('"function" is another name for "focus", and the two differ. Remove one.');
    }
    if (x + w > GRID_COLUMNS) throw new UserError(`It reaches past the grid. Keep x + w at most ${GRID_COLUMNS}.`);
  } catch (error) {
    throw new UserError(`Panel ${quote(panel.title)}: ${messageOf(error)}`);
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

/**
 * What the schema cannot check. Returns the dashboard without the fields that the schema does not know. It is a view
 * because the patterns of fifty panels can take seconds to compile.
 */
async function checkedDashboard(reader: Reader, body: Dashboard): Promise<Dashboard> {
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
  for (const panel of panels) {
    checkPanel(panel);
    await reader.checkpoint();
  }
  return dashboard;
}

async function readVisible(sql: Sql, limit: ServiceLimit, id: string): Promise<SavedDashboard> {
  const saved = await readDashboard<Dashboard>(sql, id);
  if (!isDashboardVisible(limit, saved, subjectOf(saved.dashboard))) throw dashboardNotFound(id);
  return saved;
}

export const dashboardRoutes = [
  route({
    method: 'GET',
    path: 'dashboards',
    summary: 'The saved dashboards',
    access: READ,
    answer: DashboardList,
    handle: async ({ sql, grant }) => ({
      dashboards: (await listDashboards(sql)).filter((listed) => isDashboardVisible(grant.services, listed, listed)),
    }),
  }),
  route({
    method: 'GET',
    path: 'dashboards/:id',
    summary: 'One saved dashboard',
    access: READ,
    params: DashboardId,
    answer: SavedDashboard,
    handle: ({ sql, grant, params }) => readVisible(sql, grant.services, params.id),
  }),
  route({
    method: 'POST',
    path: 'dashboards',
    summary: 'Save a new dashboard, or import an exported one',
    access: SAVE_DASHBOARD,
    query: Creation,
    body: Dashboard,
    answer: SavedDashboard,
    status: 201,
    options: { bodyLimit: MAX_DASHBOARD_BYTES, preValidation: async ({ body }) => checkFormat(body) },
    view: checkedDashboard,
    async handle({ sql, grant, query, body, reply, view }) {
      const dashboard = await view(body);
      checkDashboardWithin(grant.services, dashboard);
      const saved = await insertDashboard(sql, dashboard, query.requestKey);
      reply.header('location', urlOf(`dashboards/${saved.id}`));
      return { ...saved, dashboard };
    },
  }),
  route({
    method: 'PUT',
    path: 'dashboards/:id',
    summary: 'Save over a dashboard, unless it has changed since `revision`',
    access: SAVE_DASHBOARD,
    params: DashboardId,
    body: DashboardUpdate,
    answer: SavedDashboard,
    options: {
      bodyLimit: MAX_DASHBOARD_BYTES,
      async preValidation({ body }) {
        const dashboard = (body as Partial<DashboardUpdate> | null | undefined)?.dashboard;
        if (dashboard) checkFormat(dashboard);
      },
    },
    view: checkedDashboard,
    async handle({ sql, grant: { services }, params, body, view }) {
      const dashboard = await view(body.dashboard);
      checkDashboardWithin(services, (await readVisible(sql, services, params.id)).dashboard);
      checkDashboardWithin(services, dashboard);
      return { ...(await updateDashboard(sql, params.id, body.revision, dashboard)), dashboard };
    },
  }),
  route({
    method: 'DELETE',
    path: 'dashboards/:id',
    summary: 'Delete a dashboard',
    access: ADMIN,
    params: DashboardId,
    query: DashboardRemoval,
    status: 204,
    async handle({ sql, grant: { services }, params, query }) {
      checkDashboardWithin(services, (await readVisible(sql, services, params.id)).dashboard);
      await deleteDashboard(sql, params.id, query.revision);
    },
  }),
];
