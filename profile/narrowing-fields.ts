// The ways to narrow a view. The API's parameters, the commands' flags, links, panels and exports all follow this table.

import { MAX_NAME_LENGTH } from './model.ts';

export interface NarrowingField {
  /** What the dashboard calls it. */
  label: string;
  description: string;
  /** Absent if it is a switch. */
  text?: { placeholder: string; bounds: { minLength?: number; maxLength: number } };
}

const NAME = { minLength: 1, maxLength: MAX_NAME_LENGTH };
const PATTERN = { maxLength: 4096 };

/** In the order in which `Narrower` applies them. */
const FIELDS = {
  pool: { label: 'Pool', description: 'Keep only this thread pool.', text: { placeholder: 'name', bounds: NAME } },
  hide: {
    label: 'Hidden',
    description: 'Remove frames whose name contains this RE2 pattern. Their self weight goes to the caller.',
    text: { placeholder: 'pattern', bounds: PATTERN },
  },
  focus: {
    label: 'Focus',
    description:
      'Keep the stacks that hold this function. It becomes the root, over its callees or, if inverted, its callers.',
    text: { placeholder: 'function', bounds: NAME },
  },
  own: { label: 'Charged to', description: "Charge each sample to its deepest frame of the service's own code." },
  ownPackages: {
    label: 'Own packages',
    description:
      'Package prefixes of your own code, parted by commas. Default: all that is neither the JDK nor a well-known library.',
    text: { placeholder: 'prefixes', bounds: PATTERN },
  },
} satisfies Record<string, NarrowingField>;

export type NarrowingName = keyof typeof FIELDS;
export type NarrowingValues = {
  [Name in NarrowingName]?: (typeof FIELDS)[Name] extends { text: object } ? string : boolean;
};

export const NARROWING_FIELDS = Object.entries(FIELDS) as [NarrowingName, NarrowingField][];
export const NARROWING_NAMES = NARROWING_FIELDS.map(([name]) => name);

/** Every field of the narrowing, given or not, and nothing else. */
export function narrowingIn(source: NarrowingValues): NarrowingValues {
  return Object.fromEntries(NARROWING_NAMES.map((name) => [name, source[name]]));
}

/** What is in force, for people. `ownPackages` only says what `own` means. */
export function describeNarrowing(values: NarrowingValues): { name: NarrowingName; label: string; value: string }[] {
  return NARROWING_FIELDS.flatMap(([name, { label, text }]) => {
    if (!values[name] || name === 'ownPackages') return [];
    if (name === 'own') return { name, label, value: values.ownPackages || 'own code, as guessed' };
    return { name, label, value: text ? String(values[name]) : 'on' };
  });
}
