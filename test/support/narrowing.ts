import fc from 'fast-check';
import type { Narrowing } from '../../profile/narrowing.ts';

/** Root first, with tags as frames. */
export type NamedStack = [frames: string[], weight: number];

const OWN = ['com.shop.Cart.add', 'com.shop.Cart.price', 'com.shop.tax.Rate.of'];
const FUNCTIONS = [...OWN, 'java.util.HashMap.get', 'java.lang.String.hashCode', 'io.netty.Loop.run'];

export const namedStack: fc.Arbitrary<NamedStack> = fc.tuple(
  fc
    .tuple(
      fc.constantFrom(['[thread: web]'], ['[thread: jobs]'], []),
      fc.array(fc.constantFrom(...FUNCTIONS), { minLength: 1, maxLength: 5 }),
      fc.constantFrom(['[class: String]'], ['[class: int[]]'], []),
    )
    .map((parts) => parts.flat()),
  fc.integer({ min: 1, max: 1e9 }),
);

export const narrowings: fc.Arbitrary<Narrowing> = fc.record(
  {
    pool: fc.constantFrom('web', 'jobs'),
    hide: fc.constantFrom('^java\\.', 'Cart', '.'),
    focus: fc.constantFrom(...FUNCTIONS),
    own: fc.boolean(),
  },
  { requiredKeys: [] },
);

/** The stacks that a narrowing leaves, without their tags, worked out one by one as the manual says. */
export function plainlyNarrowed(stacks: NamedStack[], { pool, hide, focus, own }: Narrowing): NamedStack[] {
  return stacks.flatMap(([all, weight]): NamedStack[] => {
    const shown = all.filter((name) => !name.startsWith('[') && !(hide && new RegExp(hide).test(name)));
    if ((pool && all[0] !== `[thread: ${pool}]`) || (focus && !shown.includes(focus))) return [];
    if (shown.length === 0) return [[['[hidden]'], weight]];
    const end = own ? shown.findLastIndex((name) => name.startsWith('com.shop.')) + 1 : shown.length;
    const start = focus ? Math.min(shown.indexOf(focus), end - 1) : 0;
    return [[end === 0 ? ['[no own code]'] : shown.slice(start, end), weight]];
  });
}
