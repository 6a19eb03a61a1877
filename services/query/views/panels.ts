import { messageOf, quote, UserError } from '../../../profile/errors.ts';
import { parseQuery } from '../../../profile/selector.ts';
import type { Reader } from '../../../store/selection/reader.ts';
import type { Panel } from '../api/dashboards.ts';

export function panelError({ title }: Panel, cause: unknown): UserError {
  return new UserError(`Panel ${quote(title)}: ${messageOf(cause)}`);
}

/** This is a view because the patterns of fifty panels can take seconds to compile. */
export async function checkPanelQueries(reader: Reader, { panels }: { query: string; panels: Panel[] }): Promise<void> {
  for (const panel of panels) {
    try {
      parseQuery(panel.query);
    } catch (error) {
      throw panelError(panel, error);
    }
    await reader.checkpoint();
  }
}
