import { calls } from '../../services/query/views/calls.ts';
import { labels, services } from '../../services/query/views/catalog.ts';
import { code, sightings } from '../../services/query/views/code.ts';
import { diff } from '../../services/query/views/diff.ts';
import { exportProfile } from '../../services/query/views/export.ts';
import { flamegraph } from '../../services/query/views/flamegraph.ts';
import { functions, lines, oneFunction } from '../../services/query/views/functions.ts';
import { timeline } from '../../services/query/views/timeline.ts';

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
