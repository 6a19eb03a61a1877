/**
 * - `invalid`: the input is wrong, and will be wrong again.
 * - `too-large`: the input is past a documented limit.
 * - `over-budget`: the question is valid, but answering it would cost too much.
 * - `unavailable`: the same request may work later.
 * - `unauthenticated`: there is no valid token. `forbidden`: the token does not allow it.
 */
export type Refusal =
  'invalid' | 'too-large' | 'over-budget' | 'not-found' | 'conflict' | 'unavailable' | 'unauthenticated' | 'forbidden';

/** An error meant for the user: its message names the cause and what to try. */
export class UserError extends Error {
  constructor(
    message: string,
    readonly refusal: Refusal = 'invalid',
    /** Set if something that was named does not exist: the names most like it, which may be none. */
    readonly nearest?: string[],
  ) {
    super(message);
  }
}

export function isOverBudget(error: unknown): boolean {
  return error instanceof UserError && error.refusal === 'over-budget';
}

/** Refuses a file that is past a limit, in a clause. */
export function checkLimit(count: number, limit: number, what: string): void {
  if (count > limit) throw new UserError(`it has more than ${limit.toLocaleString('en')} ${what}`, 'too-large');
}

/** Quotes untrusted text for a message, cut to a readable length. */
export function quote(text: string): string {
  return JSON.stringify(text.length > 80 ? `${text.slice(0, 80)}…` : text);
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
