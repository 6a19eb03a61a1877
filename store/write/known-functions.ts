import { type FunctionInfo, isTag } from '../../profile/model.ts';
import { DIGEST_WORDS } from '../../profile/stack-id.ts';
import { IdNumbers } from './id-numbers.ts';

/** Two million functions. */
const CACHE_BYTES = 32 << 20;

/** What a service is known to have of some functions. */
export class NumberedFunctions {
  /** For each function, its number or -1. */
  readonly numbers: Int32Array;

  constructor(
    readonly serviceId: number,
    private readonly entries: Int32Array,
  ) {
    this.numbers = entries.slice();
    for (let index = 0; index < entries.length; index++) this.numbers[index] >>= 1;
  }

  isTag(index: number): boolean {
    return this.entries[index] % 2 === 1;
  }
}

/** The numbers of functions by service id and digest. Neither ids nor numbers are reused, so none can go stale. */
export class KnownFunctions {
  /** Twice the number, plus one for a tag. */
  private readonly entries = new IdNumbers(CACHE_BYTES);

  find(serviceId: number, digests: Int32Array): NumberedFunctions {
    return new NumberedFunctions(serviceId, this.entries.getAll(serviceId, digests, DIGEST_WORDS));
  }

  add(serviceId: number, [low, high]: Int32Array, { kind }: FunctionInfo, number: number): void {
    this.entries.set(serviceId, low, high, number * 2 + Number(isTag(kind)));
  }
}
