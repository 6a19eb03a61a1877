import { outsideNames } from '../profile-types.ts';

interface Named {
  type: string;
  unit: string;
}

const SHARED_NAMES = new Map(
  outsideNames('pprofSpare').map(([outside, { name, unit }]) => [`${outside}/${unit}`, name]),
);
/** Alone in a file, these are the heap in use, as Node.js and gperftools write it. */
const BARE_HEAP = 'objects/count,space/bytes';

const keyOf = ({ type, unit }: Named): string => `${type}/${unit}`;

/**
 * Gives the types of one file our names. The two halves of TLAB events get the same one, and add up. Any other type
 * keeps its own name if ours is taken, since it would count the same thing again.
 */
export function withSharedNames<Type extends Named>(types: Type[]): Type[] {
  const keys = types.map(keyOf);
  if (keys.join() === BARE_HEAP) return types.map((one) => ({ ...one, type: `inuse_${one.type}` }));
  const taken = new Set(types.map(({ type }) => type));
  const takenByHalves = new Set<string>();
  const names = new Map<string, string>();
  for (const [key, name] of SHARED_NAMES) {
    const isHalf = key.includes('_tlab_');
    if (!keys.includes(key) || (taken.has(name) && !(isHalf && takenByHalves.has(name)))) continue;
    names.set(key, name);
    taken.add(name);
    if (isHalf) takenByHalves.add(name);
  }
  return types.map((one) => ({ ...one, type: names.get(keyOf(one)) ?? one.type }));
}
