import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { choicesOf, splitTypes } from '../../profile/control/type-lists.ts';
import { MadeUpRun } from './made-up-run.ts';

/** A made-up run that answers its `control` until the test ends. */
export class MadeUpAgent extends MadeUpRun {
  /** Replaces fields of its answers. */
  quirks: object = {};

  constructor(spool: string, info: object = {}) {
    super(spool, info);
    const timer = setInterval(() => this.answer(), 50);
    onTestFinished(() => clearInterval(timer));
  }

  /** The lines of its `control`, but for the revision. */
  get orders(): string[] {
    return this.lines().slice(1);
  }

  private lines(): string[] {
    const path = join(this.folder, 'control');
    return existsSync(path) ? readFileSync(path, 'utf8').trim().split('\n') : [];
  }

  private answer(): void {
    const pairs = this.lines().map((line) => line.split('='));
    const { revision = '', sampling, types = 'cpu' } = Object.fromEntries(pairs);
    const choices = new Map([['cpu', true], ...choicesOf(splitTypes(types))]);
    const answer = {
      revision,
      sampling: sampling !== 'off',
      types: sampling === 'off' ? [] : [...choices.keys()].filter((type) => choices.get(type)),
      probes: pairs
        .filter(([key]) => key === 'probe')
        .map(([, value]) => ({ pattern: value.split(' ')[1], state: 'active' })),
    };
    this.publish('applied.json', JSON.stringify({ ...answer, ...this.quirks }));
  }
}
