// A list of types is either all that is sampled, as in `cpu+wall`, or changes to that, as in `+wall-alloc`.

import { SAMPLERS } from '../profile-types.ts';

/** Whether each type is to be sampled. One that is absent stays as it is. */
export type TypeChoices = Map<string, boolean>;

export function isChange(item: string): boolean {
  return /^[+-]/.test(item);
}

export function splitTypes(text: string): string[] {
  return text.match(isChange(text) ? /[+-]?[^+\-,;\s]+/g : /[^+,;\s]+/g) ?? [];
}

export function joinTypes(list: string[]): string {
  return list.join(list.some(isChange) ? '' : '+');
}

export function choicesOf(list: string[]): TypeChoices {
  if (list.every(isChange)) return new Map(list.map((item) => [item.slice(1), item.startsWith('+')]));
  return new Map(SAMPLERS.map(({ name }) => [name, list.includes(name)]));
}

/** A plain list where that says the same. */
export function listOf(choices: TypeChoices): string[] {
  const chosen = SAMPLERS.map(({ name }) => name).filter((name) => choices.has(name));
  const sampled = chosen.filter((name) => choices.get(name));
  if (chosen.length === SAMPLERS.length && sampled.length > 0) return sampled;
  return chosen.map((name) => (choices.get(name) ? '+' : '-') + name);
}
