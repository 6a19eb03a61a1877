import { grafanaViews } from '../grafana/views.ts';
import { calls } from './calls.ts';
import { labels, services } from './catalog.ts';
import { codeViews } from './code.ts';
import { diff } from './diff.ts';
import { exportProfile } from './export.ts';
import { flamegraph } from './flamegraph.ts';
import { functions, lines, oneFunction } from './functions.ts';
import { timeline } from './timeline.ts';

/** Everything that reads samples or takes long. Each runs on a worker thread, as `(reader, parameters) => answer`. */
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
  ...codeViews,
  ...grafanaViews,
};
export type Views = typeof views;
