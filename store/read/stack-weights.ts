import { withRoom } from '../../profile/pair-table.ts';

/** Distinct stack numbers in ascending order, with the weight of each. */
export interface StackWeights {
  numbers: Int32Array;
  weights: Float64Array;
}

/** All zeros. Kept between uses, since it is as long as a day has stacks. */
let spare: Float64Array<ArrayBuffer> | undefined;

/** Adds up weights by stack number. Numbers are dense, so an array does it several times faster than a hash table. */
export class StackTally {
  private byNumber = spare ?? new Float64Array(0);
  private numbers = new Int32Array(0);
  private count = 0;

  constructor() {
    spare = undefined;
  }

  get bytes(): number {
    return this.count * 24;
  }

  readonly add = (stackNumber: number, weight: number): void => {
    if (stackNumber >= this.byNumber.length) this.byNumber = withRoom(this.byNumber, stackNumber + 1);
    if (this.byNumber[stackNumber] === 0 && weight > 0) {
      if (this.count === this.numbers.length) this.numbers = withRoom(this.numbers, this.count + 1);
      this.numbers[this.count++] = stackNumber;
    }
    this.byNumber[stackNumber] += weight;
  };

  /** Ends the tally. */
  finish(): StackWeights {
    const { byNumber } = this;
    const numbers = this.numbers.subarray(0, this.count).sort();
    const weights = new Float64Array(numbers.length);
    for (let i = 0; i < numbers.length; i++) {
      weights[i] = byNumber[numbers[i]];
      byNumber[numbers[i]] = 0;
    }
    spare = byNumber;
    return { numbers, weights };
  }
}
