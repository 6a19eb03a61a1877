import { quote, UserError } from '../../../profile/errors.ts';
import type { Labels } from '../../../profile/labels.ts';
import { outsideNames, profileType } from '../../../profile/profile-types.ts';

export interface TypeAndUnit {
  type: string;
  unit: string;
}

/** The first three parts of an id say what is measured. */
const TYPES_BY_MEASURE = new Map(outsideNames('grafana').map(([id, { name }]) => [id.split(':', 3).join(':'), name]));

/** `name:sample type:sample unit:period type:period unit`. */
export function profileTypeId({ type, unit }: TypeAndUnit): string {
  const known = profileType(type).names?.grafana?.[0];
  return known?.split(':')[2] === unit ? known : [type, type, unit, type, unit].join(':');
}

export function parseProfileTypeId(id: string): TypeAndUnit {
  const [name, sampleType, unit, ...period] = id.split(':', 7);
  if (period.length < 2 || period.length > 3) {
    throw new UserError(
      `${quote(id)} is not a profile type id. Use one such as ${profileTypeId({ type: 'cpu', unit: 'nanoseconds' })}.`,
    );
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
