import { importCollapsed } from '../../../profile/formats/collapsed-read.ts';
import type { Recording } from '../../../profile/formats/imported.ts';

type TypeAndUnit = [type: string, unit: string];

const each = (suffixes: string[], ours: TypeAndUnit): [string, TypeAndUnit][] =>
  suffixes.map((suffix) => [suffix, ours]);

const CPU: TypeAndUnit = ['cpu', 'nanoseconds'];
const TYPES_BY_SUFFIX = new Map([
  ...each(['cpu', 'itimer', 'ctimer'], CPU),
  ...each(['wall'], ['wall', 'nanoseconds']),
  ...each(['alloc_space', 'alloc_in_new_tlab_bytes', 'alloc_outside_tlab_bytes'], ['alloc', 'bytes']),
  ...each(['alloc_objects'], ['alloc_objects', 'count']),
  ...each(['alloc_in_new_tlab_objects', 'alloc_outside_tlab_objects'], ['alloc_samples', 'count']),
  ...each(['lock_duration', 'mutex_duration'], ['lock', 'nanoseconds']),
  ...each(['lock_count', 'mutex_count'], ['contentions', 'count']),
  ...each(['block_duration'], ['block_delay', 'nanoseconds']),
  ...each(['block_count'], ['block_contentions', 'count']),
  ...each(['inuse_space'], ['inuse_space', 'bytes']),
  ...each(['inuse_objects', 'live'], ['inuse_objects', 'count']),
  ...each(['goroutines'], ['goroutine', 'count']),
]);

/** Text names its type after the last dot of the application, as in `shop.alloc_space`. Other dots are part of the name. */
export function splitTypeSuffix(app: string): { service: string; type: string; unit: string } {
  const dot = app.lastIndexOf('.');
  const known = dot > 0 ? TYPES_BY_SUFFIX.get(app.slice(dot + 1)) : undefined;
  const [type, unit] = known ?? CPU;
  return { service: known ? app.slice(0, dot) : app, type, unit };
}

/** In the format `lines`, each line is one sample and has no count. */
export function readFolded(bytes: Uint8Array, app: string, rateHz: number | undefined, isLines: boolean): Recording {
  const { type, unit } = splitTypeSuffix(app);
  const text = new TextDecoder('utf-8', { fatal: true }).decode(bytes);
  const counted = isLines ? text.replace(/\S[^\r\n]*/g, '$& 1\n') : text;
  const file = importCollapsed(counted, type, type === 'cpu' || type === 'wall' ? rateHz : undefined);
  return { ...file, profiles: file.profiles.map((profile) => ({ ...profile, unit })) };
}
