import { calls } from '../../services/query/views/calls-view.ts';
import { labels, services } from '../../services/query/views/catalog-view.ts';
import { code, sightings } from '../../services/query/views/code-view.ts';
import { diff } from '../../services/query/views/diff-view.ts';
import { exportProfile } from '../../services/query/views/export-view.ts';
import { flamegraph } from '../../services/query/views/flamegraph-view.ts';
import { functions, lines, oneFunction } from '../../services/query/views/functions-view.ts';
import { timeline } from '../../services/query/views/timeline-view.ts';

/** The views of our own API, for tests that call them with no server. */
export const views = {
  services,
  labels,
  timeline,
  flamegraph,
  functions,
  oneFunction,
  lines,
  calls,
  exportProfile,
  diff,
  code,
  sightings,
};
