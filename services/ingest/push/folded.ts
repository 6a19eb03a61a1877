import { importCollapsed } from '../../../profile/formats/collapsed-read.ts';
import type { Recording } from '../../../profile/formats/imported.ts';

const each = (suffixes: string[], type: string): [string, string][] => suffixes.map((suffix) => [suffix, type]);

const TYPES_BY_SUFFIX = new Map([
  ...each(['cpu', 'itimer', 'ctimer'], 'cpu'),
  ...each(['wall'], 'wall'),
  ...each(['alloc_space', 'alloc_in_new_tlab_bytes', 'alloc_outside_tlab_bytes'], 'alloc'),
  ...each(['alloc_objects'], 'alloc_objects'),
  ...each(['alloc_in_new_tlab_objects', 'alloc_outside_tlab_objects'], 'alloc_samples'),
  ...each(['lock_duration', 'mutex_duration'], 'lock'),
  ...each(['lock_count', 'mutex_count'], 'contentions'),
  ...each(['block_duration'], 'block_delay'),
  ...each(['block_count'], 'block_contentions'),
  ...each(['inuse_space'], 'inuse_space'),
  ...each(['inuse_objects', 'live'], 'inuse_objects'),
  ...each(['goroutines'], 'goroutine'),
]);

/** Text names its type after the last dot of the application, as in `shop.alloc_space`. Other dots are part of the name. */
export function splitTypeSuffix(app: string): { service: string; type: string } {
  const dot = app.lastIndexOf('.');
  const known = dot > 0 ? TYPES_BY_SUFFIX.get(app.slice(dot + 1)) : undefined;
  return { service: known ? app.slice(0, dot) : app, type: known ?? 'cpu' };
}

/** In the format `lines`, each line is one sample and has no count. */
export function readFolded(bytes: Uint8Array, app: string, rateHz: number | undefined, isLines: boolean): Recording {
  const { type } = splitTypeSuffix(app);
  const text = new TextDecoder('utf-8', { fatal: true }).decode(bytes);
  const counted = isLines ? text.replace(/\S[^\r\n]*/g, '$& 1\n') : text;
  return importCollapsed(counted, type, type === 'cpu' || type === 'wall' ? rateHz : undefined);
}
