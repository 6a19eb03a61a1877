import { quote, UserError } from '../../../profile/errors.ts';
import { importCollapsed, importLines } from '../../../profile/formats/collapsed-read.ts';
import type { ImportedFile } from '../../../profile/formats/imported.ts';
import { decodeModifiedUtf8 } from '../../../profile/formats/jfr/modified-utf8.ts';
import { outsideNames, profileType } from '../../../profile/profile-types.ts';
import type { IngestQuery } from './ingest-api.ts';

const TYPES_BY_SUFFIX = new Map(outsideNames('folded'));
const TYPES_BY_UNITS = outsideNames('foldedUnits');

/** Text names its type after the last dot of the application, as in `shop.alloc_space`. Other dots are part of the name. */
export function splitTypeSuffix(app: string): { service: string; type?: string } {
  const dot = app.lastIndexOf('.');
  const type = dot > 0 ? TYPES_BY_SUFFIX.get(app.slice(dot + 1))?.name : undefined;
  return { service: type ? app.slice(0, dot) : app, type };
}

/** Clients send `units=samples` for any type, so only other units tell anything. */
function typeOf(app: string, units: string, isAverage: boolean): string {
  const named = splitTypeSuffix(app).type;
  if (units === 'samples' || units === 'nanoseconds') return named ?? 'cpu';
  if (named && !profileType(named).isClocked) return named;
  if (named) throw new UserError(`its name says ${named}, but its units are ${quote(units)}. Change one of them`);
  const types = TYPES_BY_UNITS.filter(([name]) => name === units).map(([, type]) => type);
  if (types.length > 0) return (types.find(({ isSnapshot }) => isSnapshot === isAverage) ?? types[0]).name;
  const known = ['samples', 'nanoseconds', ...new Set(TYPES_BY_UNITS.map(([name]) => name))].join(', ');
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
  const rateHz = profileType(type).isClocked ? (units === 'nanoseconds' ? 1e9 : givenRateHz) : undefined;
  const text = decodeModifiedUtf8(bytes, { fatal: true });
  return parameters.format === 'lines'
    ? importLines(text, type, rateHz)
    : importCollapsed(text, type, rateHz, 'sampleRate');
}
