import { isPinnedTo, type ServiceLimit } from '../../../profile/access.ts';
import { UserError } from '../../../profile/errors.ts';
import { SERVICE_LABEL } from '../../../profile/labels.ts';
import { readQuery } from '../../../profile/selector-syntax.ts';
import type { DashboardSubject } from '../../../store/dashboards.ts';
import type { Dashboard } from '../api/dashboards-schema.ts';

const BUILT_IN_ID = 'cpu';

export function subjectOf({ variables, panels }: Dashboard): DashboardSubject {
  return { variables, queries: panels.map(({ query }) => query) };
}

/** Whether each panel is about one of the services, by its own query or by the dashboard's variable. */
function isAbout(services: string[], { variables, queries }: DashboardSubject): boolean {
  const picked = variables.find(({ label }) => label === SERVICE_LABEL)?.value;
  if (picked ? !services.includes(picked) : queries.length === 0) return false;
  return queries.every((query) => {
    const { matchers } = readQuery(query);
    return matchers.some(({ label }) => label === SERVICE_LABEL) ? isPinnedTo(services, matchers) : Boolean(picked);
  });
}

/** Any other dashboard's titles and queries may speak of other services. */
export function isDashboardVisible(
  limit: ServiceLimit,
  { id, revision }: { id: string; revision: number },
  subject: DashboardSubject,
): boolean {
  return limit === null || (id === BUILT_IN_ID && revision === 1) || isAbout(limit, subject);
}

export function checkDashboardWithin(limit: ServiceLimit, dashboard: Dashboard): void {
  if (limit === null || isAbout(limit, subjectOf(dashboard))) return;
  throw new UserError(
    `The token is limited to some services, and so are the dashboards that it changes. Name one in the variable ${SERVICE_LABEL}, or in each panel's query.`,
    'forbidden',
  );
}
