import type { Dashboard, DashboardUpdate, SavedDashboard } from '../../services/query/api/dashboards.ts';
import { apiUrl, queryClient, request } from '../lib/api.ts';
import { navigate } from '../lib/location.ts';

export function dashboardKey(id: string): string[] {
  return ['dashboard', id];
}

function remember(saved: SavedDashboard): SavedDashboard {
  queryClient.setQueryData(dashboardKey(saved.id), saved);
  void queryClient.invalidateQueries({ queryKey: ['dashboards'] });
  return saved;
}

export async function createDashboard(dashboard: Dashboard): Promise<SavedDashboard> {
  return remember(await request(apiUrl('dashboards'), { method: 'POST', body: dashboard }));
}

export async function updateDashboard(id: string, update: DashboardUpdate): Promise<SavedDashboard> {
  return remember(await request(apiUrl(`dashboards/${id}`), { method: 'PUT', body: update }));
}

export async function deleteDashboard(id: string): Promise<void> {
  await request(apiUrl(`dashboards/${id}`), { method: 'DELETE' });
  queryClient.removeQueries({ queryKey: ['dashboards'] });
  navigate('/dashboards', { replace: true });
  queryClient.removeQueries({ queryKey: dashboardKey(id) });
}

export function openDashboard({ id }: SavedDashboard): void {
  navigate(`/dashboards/${id}`, { replace: location.pathname === '/dashboards/new' });
}

export function downloadDashboard(dashboard: Dashboard): void {
  const link = document.createElement('a');
  link.href = `data:application/json,${encodeURIComponent(`${JSON.stringify(dashboard, null, 2)}\n`)}`;
  link.download = `${dashboard.title}.json`;
  link.click();
}
