import { UserError } from '../../../profile/errors.ts';
import { unzipped } from '../read-upload.ts';

export const MAX_PUSH_BYTES = 32 << 20;
/** All parts of one push together. */
const MAX_UNZIPPED_PUSH_BYTES = 64 << 20;

const LIMITS = {
  profiles: 5000,
  samples: 2_000_000,
  frames: 50_000_000,
  'characters in labels': 200_000_000,
  'characters in function names': 100_000_000,
};

/** What is left for one push. Profiles that each keep to the limits of a file could add up to far more. */
export class Allowance {
  private bytesLeft = MAX_UNZIPPED_PUSH_BYTES;
  private readonly left = { ...LIMITS };

  /** Clients gzip parts with no header to say so. */
  unzip(part: Uint8Array): Uint8Array {
    const bytes = unzipped(part, MAX_UNZIPPED_PUSH_BYTES);
    if (bytes !== part) this.bytesLeft -= bytes.length;
    if (this.bytesLeft >= 0) return bytes;
    throw new UserError(
      `The push unzips to more than ${MAX_UNZIPPED_PUSH_BYTES >> 20} MB. Push more often.`,
      'too-large',
    );
  }

  /** One long string may stand for the labels of any number of samples. */
  spendOnLabels(labels: Map<string, string | number>): void {
    for (const [name, value] of labels) this.spend('characters in labels', name.length + String(value).length + 10);
  }

  /** Refuses with a clause, as readers do. */
  spend(what: keyof typeof LIMITS, amount: number): void {
    this.left[what] -= amount;
    if (this.left[what] < 0)
      throw new UserError(`it has more than ${LIMITS[what].toLocaleString('en')} ${what}`, 'too-large');
  }
}
