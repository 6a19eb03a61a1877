import { existsSync } from 'node:fs';
import { basename, resolve } from 'node:path';
import { agentLibrary } from '../../agent/host/agent-options.ts';
import { isPortable } from '../../agent/host/attach/compatibility.ts';
import { builtJarPath, jarPath } from '../../agent/host/jars.ts';
import { copyLibrary } from '../../agent/host/library-copy.ts';

export function agentPathCommand({ copyTo, otel, api }: { copyTo?: string; otel?: boolean; api?: boolean }): void {
  const jar = otel || api ? jarPath(otel ? 'otel' : 'api') : undefined;
  if (!copyTo) {
    console.log(jar ?? agentLibrary().path);
    if (process.stdout.isTTY) {
      console.error('An upgrade can remove this path. For one to keep in a script or a unit, add --copy-to DIR.');
    }
    return;
  }
  const library = agentLibrary().content;
  const copy = copyLibrary(library, copyTo, [builtJarPath('api'), builtJarPath('otel')].filter(existsSync));
  console.log(jar ? resolve(copyTo, basename(jar)) : copy);
  if (!isPortable(library)) {
    console.error(
      "fleetflame: This agent was compiled for one machine's C library. In an image with another or an older one, it stops the JVM from starting. A release's agent suits them all.",
    );
  }
}
