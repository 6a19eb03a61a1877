import { OWN_TYPES, profileType, wordsOf } from '../../profile/profile-types.ts';

/** The stored types to offer, the agent's own first. */
export function typeOptions(stored: string[]): [value: string, text: string][] {
  const own = OWN_TYPES.map(({ name }) => name).filter((name) => stored.includes(name));
  return [...new Set([...own, ...stored])]
    .filter((name) => !profileType(name).isHidden)
    .map((name) => [name, [name, wordsOf(name).meaning].filter(Boolean).join(': ')]);
}
