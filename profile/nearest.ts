import { quote, UserError } from './errors.ts';

const MOST_NAMED = 3;
/** Of a longer name, only the end is compared. */
const COMPARED_LENGTH = 200;
/** A name is left out if it is much less alike than the best. */
const LEAST_SHARE_OF_BEST = 0.75;

function pairsOf(text: string): Set<number> {
  const padded = ` ${text} `;
  const pairs = new Set<number>();
  for (let i = 1; i < padded.length; i++) pairs.add((padded.charCodeAt(i - 1) << 14) ^ padded.charCodeAt(i));
  return pairs;
}

/** Keeps the names that are most like a wanted one, by the pairs of letters that they share. */
export class NearestNames {
  private readonly text: string;
  private readonly pairs: Set<number>;
  private readonly parts: number;
  private best: { name: string; likeness: number }[] = [];

  constructor(private readonly wanted: string) {
    this.text = wanted.slice(-COMPARED_LENGTH).toLowerCase();
    this.pairs = pairsOf(this.text);
    this.parts = this.text.split('.').length;
  }

  add(names: Iterable<string>): this {
    for (const name of names) {
      const likeness = this.likenessOf(name.slice(-COMPARED_LENGTH).toLowerCase());
      const isWorse = this.best.length === MOST_NAMED && likeness < this.best[MOST_NAMED - 1].likeness;
      if (isWorse || this.best.some((known) => known.name === name)) continue;
      this.best = [...this.best, { name, likeness }]
        .sort((a, b) => b.likeness - a.likeness || (a.name < b.name ? -1 : 1))
        .slice(0, MOST_NAMED);
    }
    return this;
  }

  get names(): string[] {
    const least = LEAST_SHARE_OF_BEST * (this.best[0]?.likeness ?? 0);
    return this.best.filter(({ likeness }) => likeness >= least).map(({ name }) => name);
  }

  /** Says that there is no such `noun`, and which are nearest. */
  error(noun: string, advice: string, refusal: UserError['refusal'] = 'not-found'): UserError {
    const { names } = this;
    // A function's name is whole, so that it can be copied.
    const listed = names.map((name) => JSON.stringify(name)).join(', ');
    const nearest = names.length > 0 ? ` The nearest ${names.length === 1 ? 'is' : 'are'} ${listed}.` : '';
    return new UserError(`There is no ${noun} ${quote(this.wanted)}.${nearest} ${advice}`, refusal, names);
  }

  /** People leave out a function's package, or its method, and so neither counts much against a name. */
  private likenessOf(text: string): number {
    const pairs = pairsOf(text.split('.').slice(-this.parts).join('.'));
    let shared = 0;
    for (const pair of pairs) if (this.pairs.has(pair)) shared++;
    return (2 * shared) / (pairs.size + this.pairs.size) + (text.includes(this.text) ? 0.5 : 0);
  }
}

/** Frames in square brackets are made as a selection is read, so no list of functions has them all. */
export function isFunctionName(name: string | undefined): name is string {
  return !!name && !name.startsWith('[');
}

export const FUNCTION_ADVICE = 'A function has its package and class in its name, and is known once it was sampled.';
