import { agentRoutes } from './agents-routes.ts';
import { dashboardRoutes } from './dashboards-routes.ts';
import { endpointRoutes } from './endpoints-routes.ts';
import { explainRoute } from './explain-routes.ts';
import { exportRoute } from './export-routes.ts';
import { findingRoutes } from './findings-routes.ts';
import { grafanaRoutes } from './grafana-routes.ts';
import { markRoutes } from './marks-routes.ts';
import { profileRoutes } from './profiles-routes.ts';
import type { Route } from './route.ts';
import { ruleRoutes } from './rules-routes.ts';
import { sourceRoutes } from './source-routes.ts';
import { storageRoutes } from './storage-routes.ts';
import { tokenRoutes } from './tokens-routes.ts';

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
