import { quote, UserError } from '../../../profile/errors.ts';
import type { Labels } from '../../../profile/labels.ts';

export interface TypeAndUnit {
  type: string;
  unit: string;
}

/** Grafana goes by these exact ids to choose a unit, and whether to divide by the step. */
const GRAFANA_IDS = new Map([
  ['cpu', 'process_cpu:cpu:nanoseconds:cpu:nanoseconds'],
  ['alloc', 'memory:alloc_space:bytes:space:bytes'],
  ['alloc_objects', 'memory:alloc_objects:count:space:bytes'],
  ['inuse_space', 'memory:inuse_space:bytes:space:bytes'],
  ['inuse_objects', 'memory:inuse_objects:count:space:bytes'],
  ['lock', 'mutex:delay:nanoseconds:contentions:count'],
  ['contentions', 'mutex:contentions:count:contentions:count'],
  ['block_delay', 'block:delay:nanoseconds:contentions:count'],
  ['block_contentions', 'block:contentions:count:contentions:count'],
  ['goroutine', 'goroutines:goroutine:count:goroutine:count'],
]);

/** The first three parts of an id say what is measured. Dashboards made for Pyroscope's Java agent have the last two. */
const TYPES_BY_MEASURE = new Map([
  ...Array.from(GRAFANA_IDS, ([type, id]) => [id.split(':', 3).join(':'), type] as const),
  ['memory:alloc_in_new_tlab_bytes:bytes', 'alloc'],
  ['memory:alloc_sample_bytes:bytes', 'alloc'],
]);

/** `name:sample type:sample unit:period type:period unit`. */
export function profileTypeId({ type, unit }: TypeAndUnit): string {
  const known = GRAFANA_IDS.get(type);
  return known?.split(':')[2] === unit ? known : [type, type, unit, type, unit].join(':');
}

export function parseProfileTypeId(id: string): TypeAndUnit {
  const [name, sampleType, unit, ...period] = id.split(':', 7);
  if (period.length < 2 || period.length > 3) {
    throw new UserError(`${quote(id)} is not a profile type id. Use one such as ${GRAFANA_IDS.get('cpu')}.`);
  }
  return { type: TYPES_BY_MEASURE.get(`${name}:${sampleType}:${unit}`) ?? sampleType, unit };
}

/** The id under which we list the type that an id means. */
export function listedId(id: string): string {
  return profileTypeId(parseProfileTypeId(id));
}

export const PROFILE_TYPE_LABEL = '__profile_type__';

/** The labels by which Pyroscope's callers select a type. */
export function typeLabels(id: string): Labels {
  const [name, sampleType, unit, periodType, periodUnit] = id.split(':');
  return {
    __name__: name,
    __period_type__: periodType,
    __period_unit__: periodUnit,
    [PROFILE_TYPE_LABEL]: id,
    __type__: sampleType,
    __unit__: unit,
  };
}
