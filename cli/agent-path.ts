import { readFileSync } from 'node:fs';
import { agentLibraryPath } from '../agent/host/agent-options.ts';
import { isPortable } from '../agent/host/attach/compatibility.ts';
import { copyLibrary } from '../agent/host/library-copy.ts';

export function agentPathCommand({ copyTo }: { copyTo?: string }): void {
  const path = agentLibraryPath();
  if (!copyTo) {
    console.log(path);
    return;
  }
  const library = readFileSync(path);
  console.log(copyLibrary(library, copyTo));
  if (!isPortable(library)) {
    console.error(
      "fleetflame: This agent was compiled for one machine's C library. In an image with another or an older one, it stops the JVM from starting. A release's agent suits them all.",
    );
  }
}
