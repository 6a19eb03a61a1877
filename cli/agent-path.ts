import { agentLibrary } from '../agent/host/agent-options.ts';
import { isPortable } from '../agent/host/attach/compatibility.ts';
import { copyLibrary } from '../agent/host/library-copy.ts';

export function agentPathCommand({ copyTo }: { copyTo?: string }): void {
  const { path, content: library } = agentLibrary();
  if (!copyTo) {
    console.log(path);
    if (process.stdout.isTTY) {
      console.error('An upgrade can remove this path. For one to keep in a script or a unit, add --copy-to DIR.');
    }
    return;
  }
  console.log(copyLibrary(library, copyTo));
  if (!isPortable(library)) {
    console.error(
      "fleetflame: This agent was compiled for one machine's C library. In an image with another or an older one, it stops the JVM from starting. A release's agent suits them all.",
    );
  }
}
