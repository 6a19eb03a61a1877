import { agentRoutes } from './agents.ts';
import { dashboardRoutes } from './dashboards.ts';
import { endpointRoutes } from './endpoints.ts';
import { explainRoute } from './explain.ts';
import { exportRoute } from './export.ts';
import { findingRoutes } from './findings.ts';
import { grafanaRoutes } from './grafana.ts';
import { markRoutes } from './marks.ts';
import { profileRoutes } from './profiles.ts';
import type { Route } from './route.ts';
import { ruleRoutes } from './rules.ts';
import { sourceRoutes } from './source.ts';
import { storageRoutes } from './storage.ts';
import { tokenRoutes } from './tokens.ts';

/** Every route of the query service. The HTTP server and the view threads both read this. */
export const ROUTES: Route[] = [
  ...profileRoutes,
  ...endpointRoutes,
  ...findingRoutes,
  explainRoute,
  ...markRoutes,
  exportRoute,
  ...sourceRoutes,
  ...dashboardRoutes,
  ...agentRoutes,
  ...ruleRoutes,
  ...storageRoutes,
  ...tokenRoutes,
  ...grafanaRoutes,
];
