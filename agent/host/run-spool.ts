import { mkdtempSync, rmSync, symlinkSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { UserError } from '../../profile/errors.ts';
import { defaultSpoolName } from './agent-options.ts';
import { attempt, causeOf, Folder } from './folder.ts';

/** The spool of one `fleetflame run`. It shares the crash guard's evidence with the user's default spool. */
export class RunSpool {
  readonly path: string;

  constructor() {
    try {
      this.path = mkdtempSync(join(tmpdir(), 'fleetflame-run-'));
    } catch (error) {
      throw new UserError(`Cannot make a spool in ${tmpdir()}: ${causeOf(error)}. Set TMPDIR to a writable folder.`);
    }
    // A link, so that evidence is shared at once and the agent's advice on deleting it holds.
    attempt(() => {
      const name = defaultSpoolName(process.geteuid?.() ?? 0);
      const guard = Folder.open(tmpdir()).use((tmp) =>
        tmp.privateFolder(name).use((spool) => spool.privateFolder('guard')),
      );
      guard.close();
      symlinkSync(guard.shownPath, join(this.path, 'guard'));
    });
  }

  remove(): void {
    rmSync(this.path, { recursive: true, force: true });
  }
}
