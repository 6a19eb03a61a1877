// The two jars that name a JVM's work; their sources are in agent/java.
import { existsSync } from 'node:fs';
import { UserError } from '../../profile/errors.ts';
import { packagePath } from '../../runtime/package.ts';

export const JARS = {
  api: { file: 'fleetflame-api.jar', title: 'The Java API', needs: 'a JDK (apt install default-jdk-headless)' },
  otel: {
    file: 'fleetflame-otel.jar',
    title: 'The OpenTelemetry extension',
    needs: 'a JDK and Maven (apt install default-jdk-headless maven)',
  },
} as const;

export type JarName = keyof typeof JARS;

/** Where the build puts it. */
export function builtJarPath(name: JarName): string {
  return packagePath('build', JARS[name].file);
}

export function jarPath(name: JarName): string {
  const path = builtJarPath(name);
  if (existsSync(path)) return path;
  const { title, needs } = JARS[name];
  throw new UserError(
    `${title} has not been built. Install a release of Fleetflame. Or install ${needs}, then run "npm run build" in a clone.`,
  );
}
