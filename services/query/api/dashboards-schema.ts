import { type Static, Type } from 'typebox';
import { MAX_LABEL_VALUE_LENGTH } from '../../../profile/labels.ts';
import { SIGNAL_NAMES } from '../../../profile/signals.ts';
import { FunctionName, Grouping, Narrowing } from './common.ts';

export const DASHBOARD_FORMAT_VERSION = 1;
export const GRID_COLUMNS = 12;
export const MAX_DASHBOARD_BYTES = 256 * 1024;

const Title = Type.String({ minLength: 1, maxLength: 200 });
const LabelName = Type.String({ minLength: 1, maxLength: 128 });

export const Panel = Type.Object({
  id: Type.String({ pattern: '^[\\w-]{1,32}$', description: 'Unique in its dashboard.' }),
  kind: Type.Enum(['timeline', 'flamegraph', 'table', 'figure', 'endpoints', 'signals']),
  title: Title,
  query: Type.String({ minLength: 1, maxLength: 4096 }),
  splitBy: Type.Optional(Type.String({ ...LabelName, description: 'For a timeline: a label, or `__pool__`.' })),
  ...Narrowing.properties,
  function: Type.Optional(Type.String({ ...FunctionName, description: 'Another name for `focus`.' })),
  by: Type.Optional(Grouping),
  invert: Type.Optional(Type.Boolean({ description: 'For a flame graph: put leaves at the root.' })),
  figure: Type.Optional(
    Type.Enum(['rate', 'total', 'jvms', 'samples'], { description: 'For a figure: what it shows. Default: `rate`.' }),
  ),
  signal: Type.Optional(Type.Enum(SIGNAL_NAMES, { description: 'For signals: the one to draw. Default: all.' })),
  x: Type.Integer({ minimum: 0, maximum: GRID_COLUMNS - 1 }),
  y: Type.Integer({ minimum: 0, maximum: 2000 }),
  w: Type.Integer({ minimum: 1, maximum: GRID_COLUMNS, description: `Width, in a grid of ${GRID_COLUMNS} columns.` }),
  h: Type.Integer({ minimum: 1, maximum: 40, description: 'Height in rows.' }),
});
export type Panel = Static<typeof Panel>;

export const Dashboard = Type.Object({
  formatVersion: Type.Integer({ minimum: 1, description: `This server reads version ${DASHBOARD_FORMAT_VERSION}.` }),
  title: Title,
  from: Type.String({ maxLength: 64, description: 'The range that it opens with.' }),
  to: Type.String({ maxLength: 64 }),
  variables: Type.Array(
    Type.Object({
      label: LabelName,
      value: Type.String({
        maxLength: MAX_LABEL_VALUE_LENGTH,
        description: 'The value that it opens with; empty for all.',
      }),
    }),
    { maxItems: 10, description: 'Labels to pick a value of. Each one picked narrows every panel.' },
  ),
  panels: Type.Array(Panel, { maxItems: 50 }),
});
export type Dashboard = Static<typeof Dashboard>;

export const DashboardId = Type.Object({ id: Type.String({ pattern: '^[\\w-]{1,64}$' }) });

const Revision = Type.Integer({ minimum: 1, maximum: 2 ** 31 - 1, description: 'Goes up by one with each save.' });
const savedFields = { id: Type.String(), revision: Revision, updatedMs: Type.Number() };

export const SavedDashboard = Type.Object({ ...savedFields, dashboard: Dashboard });
export type SavedDashboard = Static<typeof SavedDashboard>;

export const DashboardUpdate = Type.Object({ revision: Revision, dashboard: Dashboard });
export type DashboardUpdate = Static<typeof DashboardUpdate>;

export const DashboardRemoval = Type.Object({
  revision: Type.Optional(
    Type.Integer({ ...Revision, description: 'Delete it only if it is still at this revision.' }),
  ),
});

export const DashboardList = Type.Object({
  dashboards: Type.Array(Type.Object({ ...savedFields, title: Type.String(), panelCount: Type.Number() }), {
    description: 'In order of title.',
  }),
});
export type DashboardList = Static<typeof DashboardList>;
