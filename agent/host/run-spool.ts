import { createHash } from 'node:crypto';
import { mkdtempSync, rmSync, symlinkSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { UserError } from '../../profile/errors.ts';
import { defaultSpoolName } from './agent-options.ts';
import type { BookPlace } from './control/rule-book.ts';
import { attempt, causeOf, Folder } from './folder.ts';

/** The spool of one `fleetflame run` or `record`. The user's default spool keeps the crash guard's evidence and the rules for it. */
export class RunSpool {
  readonly path: string;
  readonly ruleBook?: BookPlace;

  constructor(server = '') {
    try {
      this.path = mkdtempSync(join(tmpdir(), 'fleetflame-run-'));
    } catch (error) {
      throw new UserError(`Cannot make a spool in ${tmpdir()}: ${causeOf(error)}. Set TMPDIR to a writable folder.`);
    }
    const name = defaultSpoolName(process.geteuid?.() ?? 0);
    const shared = attempt(() => Folder.open(tmpdir()).use((tmp) => tmp.privateFolder(name)));
    if (!shared) return;
    const serverHash = createHash('sha256').update(server).digest('hex').slice(0, 16);
    this.ruleBook = { folder: shared, name: `rules-${serverHash}.json` };
    // A link, so that evidence is shared at once and the agent's advice on deleting it holds.
    attempt(() => shared.privateFolder('guard').use((guard) => symlinkSync(guard.shownPath, join(this.path, 'guard'))));
  }

  remove(): void {
    rmSync(this.path, { recursive: true, force: true });
  }
}
