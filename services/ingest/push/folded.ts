import { quote, UserError } from '../../../profile/errors.ts';
import { importCollapsed, importLines } from '../../../profile/formats/collapsed-read.ts';
import type { ImportedFile } from '../../../profile/formats/imported.ts';
import { decodeModifiedUtf8 } from '../../../profile/formats/jfr/modified-utf8.ts';
import type { IngestQuery } from './ingest-api.ts';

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

/** For each of Pyroscope's `units`, the type that it means when summed, and when averaged. */
const TYPES_BY_UNITS = new Map([
  ['bytes', ['alloc', 'inuse_space']],
  ['objects', ['alloc_objects', 'inuse_objects']],
  ['goroutines', ['goroutine', 'goroutine']],
  ['lock_nanoseconds', ['lock', 'lock']],
  ['lock_samples', ['contentions', 'contentions']],
]);

/** Text names its type after the last dot of the application, as in `shop.alloc_space`. Other dots are part of the name. */
export function splitTypeSuffix(app: string): { service: string; type?: string } {
  const dot = app.lastIndexOf('.');
  const type = dot > 0 ? TYPES_BY_SUFFIX.get(app.slice(dot + 1)) : undefined;
  return { service: type ? app.slice(0, dot) : app, type };
}

function isSampledTime(type: string): boolean {
  return type === 'cpu' || type === 'wall';
}

/** Clients send `units=samples` for any type, so only other units tell anything. */
function typeOf(app: string, units: string, isAverage: boolean): string {
  const named = splitTypeSuffix(app).type;
  if (units === 'samples' || units === 'nanoseconds') return named ?? 'cpu';
  if (named && !isSampledTime(named)) return named;
  if (named) throw new UserError(`its name says ${named}, but its units are ${quote(units)}. Change one of them`);
  const types = TYPES_BY_UNITS.get(units);
  if (types) return types[Number(isAverage)];
  const known = ['samples', 'nanoseconds', ...TYPES_BY_UNITS.keys()].join(', ');
  throw new UserError(`its units, ${quote(units)}, are not known. Use one of ${known}`);
}

export function readFolded(
  bytes: Uint8Array,
  app: string,
  parameters: IngestQuery,
  givenRateHz?: number,
): ImportedFile {
  const units = parameters.units?.trim().toLowerCase() || 'samples';
  const type = typeOf(app, units, /^\s*av/i.test(parameters.aggregationType ?? ''));
  const rateHz = isSampledTime(type) ? (units === 'nanoseconds' ? 1e9 : givenRateHz) : undefined;
  const text = decodeModifiedUtf8(bytes, { fatal: true });
  return parameters.format === 'lines'
    ? importLines(text, type, rateHz)
    : importCollapsed(text, type, rateHz, 'sampleRate');
}
