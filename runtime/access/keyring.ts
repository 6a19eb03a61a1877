import { setTimeout as sleep } from 'node:timers/promises';
import { checkedToken, type Grant, SCOPES, type Scope } from '../../profile/access.ts';
import { messageOf, UserError } from '../../profile/errors.ts';
import type { Sql } from '../../store/database.ts';
import { readTokens, tokenHash, tokenRevision } from '../../store/tokens.ts';
import type { Log } from '../log.ts';
import type { Stoppable } from '../shutdown.ts';

/** `adminToken`, `ingestToken` and `readToken`. */
export type FlagTokens = Partial<Record<`${Scope}Token`, string>>;

const OPEN: Grant = { name: '', scope: 'admin', services: null };
const POLL_MS = 1000;
/** However many unknown tokens come, reads start at least this far apart. */
const READ_GAP_MS = 250;
/** After a failover a connection can stay silent for minutes, which must not hold up a revocation. */
const READ_PATIENCE_MS = 5000;
const MISSING_TOKEN =
  'This server needs a token. Give it with --token or FLEETFLAME_TOKEN, or as "Authorization: Bearer TOKEN".';

function unknownToken(): UserError {
  return new UserError(
    'The token is not known, or was revoked. Check it, or make another with "fleetflame token create".',
    'unauthenticated',
  );
}

/** By their hashes. */
export function flagGrants(flags: FlagTokens): Map<string, Grant> {
  const grants = new Map<string, Grant>();
  for (const scope of SCOPES) {
    const [name, text] = [`--${scope}-token`, flags[`${scope}Token`]];
    if (text === undefined) continue;
    const sha256 = tokenHash(checkedToken(text, name));
    const same = grants.get(sha256);
    if (same) throw new UserError(`${same.name} and ${name} are the same. Give each scope a token of its own.`);
    grants.set(sha256, { name, scope, services: null });
  }
  return grants;
}

/** All tokens, kept in memory so that checking one costs no query. While the database is away, the last known hold. */
export class Keyring implements Stoppable {
  /** Whether the server runs without tokens. Once it has known of one, it never does again. */
  isOpen = true;
  private stored = new Map<string, Grant>();
  private revision = 0;
  private readonly watchers = new Set<() => void>();
  private readonly timer = setInterval(() => void this.refresh(), POLL_MS).unref();
  private lastRead: Promise<unknown> = Promise.resolve();
  private nextRead?: Promise<void>;
  private appliedReadMs = 0;
  private hasFailed = false;
  private isStopped = false;

  private constructor(
    private readonly sql: Sql,
    readonly fromFlags: Map<string, Grant>,
    private readonly log: Log,
  ) {}

  static async load(sql: Sql, fromFlags: Map<string, Grant>, log: Log): Promise<Keyring> {
    const keyring = new Keyring(sql, fromFlags, log);
    keyring.isOpen = fromFlags.size === 0;
    await keyring.read().catch(async (error) => {
      await keyring.stop();
      throw error;
    });
    return keyring;
  }

  async authenticate(token: string | undefined): Promise<Grant> {
    let grant = this.find(token);
    if (!grant && token) {
      // It may have been made a moment ago, through another replica.
      await this.refresh();
      grant = this.find(token);
    }
    if (grant) return grant;
    throw token ? unknownToken() : new UserError(MISSING_TOKEN, 'unauthenticated');
  }

  /** Calls back once, when the token no longer has this grant, which may be at once. Returns the way to stop watching. */
  watch(token: string | undefined, grant: Grant, onRevoked: (error: UserError) => void): () => void {
    const wasOpen = grant === OPEN;
    const check = (): void => {
      if (this.find(token) && this.isOpen === wasOpen) return;
      this.watchers.delete(check);
      onRevoked(wasOpen ? new UserError('The server now needs a token.', 'unauthenticated') : unknownToken());
    };
    this.watchers.add(check);
    check();
    return () => void this.watchers.delete(check);
  }

  /** Waits for a read that starts after this call. All who wait share it. */
  refresh(): Promise<void> {
    this.nextRead ??= this.lastRead.then(async () => {
      this.nextRead = undefined;
      if (this.isStopped) return;
      const read = Promise.race([this.tryRead(), sleep(READ_PATIENCE_MS, undefined, { ref: false })]);
      this.lastRead = Promise.all([read, sleep(READ_GAP_MS)]);
      await read;
    });
    return this.nextRead;
  }

  async stop(): Promise<void> {
    this.isStopped = true;
    clearInterval(this.timer);
  }

  /** Only hashes are compared, so the time that this takes says nothing of any token. */
  private find(token: string | undefined): Grant | undefined {
    if (this.isOpen) return OPEN;
    const sha256 = token && tokenHash(token);
    return sha256 ? (this.fromFlags.get(sha256) ?? this.stored.get(sha256)) : undefined;
  }

  private async tryRead(): Promise<void> {
    try {
      await this.read();
      this.hasFailed = false;
    } catch (error) {
      if (!this.hasFailed && !this.isStopped)
        this.log.warn({ cause: messageOf(error) }, 'tokens cannot be read; those last read still hold');
      this.hasFailed = true;
    }
  }

  private async read(): Promise<void> {
    const startMs = performance.now();
    const revision = await tokenRevision(this.sql);
    if (revision === this.revision) return;
    const stored = await readTokens(this.sql);
    if (startMs < this.appliedReadMs) return;
    [this.stored, this.revision, this.appliedReadMs, this.isOpen] = [stored, revision, startMs, false];
    for (const check of this.watchers) check();
  }
}
