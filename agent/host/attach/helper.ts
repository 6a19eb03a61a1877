// A process of its own, because it takes on the JVM's user and group: the JVM answers no one else, and whatever it
// writes in the JVM's /tmp it then writes with no more rights than the JVM has.
import { hash } from 'node:crypto';
import { accessSync, constants, readFileSync } from 'node:fs';
import { UserError } from '../../../profile/errors.ts';
import { openInProcess } from '../discovery/process-files.ts';
import { attempt, causeOf, type Folder } from '../folder.ts';
import type { AttachJob, HelperOutcome } from './attach.ts';
import { loadAgent } from './protocol.ts';

/** Copies the library to where the JVM can map it. Named by content, the copy is never changed under a JVM. */
function installLibrary(tmp: Folder, { target, defaultSpoolName }: AttachJob, library: Buffer): string {
  const name = `libfleetflame-${hash('sha256', library).slice(0, 16)}.so`;
  const folder = tmp.privateFolder(defaultSpoolName).use((spool) => spool.privateFolder('lib'));
  if (!attempt(() => folder.read(name, library.length))?.equals(library))
    folder.write(name, [library], { mode: 0o500 });
  // Fails on a noexec mount.
  accessSync(folder.pathOf(name), constants.X_OK);
  return `${target.tmpFolder}/${defaultSpoolName}/lib/${name}`;
}

async function attach(job: AttachJob, onReach: () => void): Promise<void> {
  const library = readFileSync(job.libraryPath);
  const { pid, tmpFolder } = job.target;
  const tmp = openInProcess(pid, tmpFolder);
  if (process.geteuid?.() !== job.uid || process.getegid?.() !== job.gid) {
    process.setgroups?.([]);
    process.setgid?.(job.gid);
    process.setuid?.(job.uid);
  }
  let path = job.libraryPath;
  try {
    path = installLibrary(tmp, job, library);
  } catch (error) {
    if (!job.seesLibrary) {
      throw new UserError(
        `The agent cannot be put in its ${tmpFolder}, which may be read-only or noexec (${causeOf(error)}). Start it with -agentpath instead`,
      );
    }
  }
  await loadAgent(tmp, job.target, path, job.options, onReach);
}

let wasReached = false;
const outcome = await attach(JSON.parse(process.argv[2]), () => {
  wasReached = true;
}).then(
  (): HelperOutcome => ({ failure: '', mayRetry: false, wasReached }),
  (error): HelperOutcome => ({
    failure: causeOf(error),
    mayRetry: error instanceof UserError && error.refusal === 'unavailable',
    wasReached,
  }),
);
console.log(JSON.stringify(outcome));
