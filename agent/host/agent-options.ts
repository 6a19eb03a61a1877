import { existsSync, readFileSync } from 'node:fs';
import { UserError } from '../../profile/errors.ts';
import type { Labels } from '../../profile/labels.ts';
import { packagePath } from '../../runtime/package.ts';
import { misfitHere } from './library-fit.ts';

export const LIBRARY_NAME = 'libfleetflame.so';

export function portableLibraryPath(processor: string): string {
  return packagePath('build', `linux-${processor}`, LIBRARY_NAME);
}

/**
 * The library that was compiled here, which a release does not have, or else the portable one. Never one that this
 * machine cannot load, as from a package that was packed on another: in -agentpath it would stop a JVM from starting.
 */
export function agentLibraryPath(): string {
  if (process.platform !== 'linux') throw new UserError('The native agent runs only on Linux.');
  const path = [packagePath('build', LIBRARY_NAME), portableLibraryPath(process.arch)].find(existsSync);
  if (!path) {
    throw new UserError(
      'The native agent has not been built. Install a release of Fleetflame. Or install a JDK and a C++ compiler (on Debian or Ubuntu: apt install default-jdk-headless g++), then run "npm run build" in a clone, or install the package again.',
    );
  }
  const misfit = misfitHere(readFileSync(path));
  if (misfit) throw new UserError(`The agent in ${path} does not suit this machine. ${misfit}.`);
  return path;
}

export interface AgentSettings {
  service?: string;
  spool?: string;
  labels?: Labels;
  /** More options, already in the agent's syntax. */
  options?: string;
}

/** Also escapes spaces and quotes, at which `JAVA_TOOL_OPTIONS` is split. */
export function escapeOptionValue(value: string): string {
  return value.replace(/[,% "'\t\r\n]/g, (character) => `%${Buffer.from(character).toString('hex').toUpperCase()}`);
}

export function formatAgentOptions({ service, spool, labels = {}, options }: AgentSettings): string {
  const pairs = [
    ['service', service],
    ['spool', spool],
    ...Object.entries(labels).map(([name, value]) => [`label.${name}`, value]),
  ];
  const formatted = pairs.map(([key, value]) => value && `${key}=${escapeOptionValue(value)}`);
  return [...formatted, options].filter(Boolean).join(',');
}

/** Undoes `%XX`, in an agent option or an OpenTelemetry attribute. */
function unescapeValue(value: string): string {
  return value.replace(/(?:%[\da-f]{2})+/gi, (run) => Buffer.from(run.replaceAll('%', ''), 'hex').toString());
}

/** Parses `KEY=VALUE,KEY=VALUE`. The last value of a key wins. */
export function parsePairs(text: string): Map<string, string> {
  const pairs = new Map<string, string>();
  for (const pair of text.split(',')) {
    const equals = pair.indexOf('=');
    if (equals > 0) pairs.set(pair.slice(0, equals).trim(), unescapeValue(pair.slice(equals + 1).trim()));
  }
  return pairs;
}

/** Where agents write when they are given no `spool`, by the uid that the JVM itself sees. */
export function defaultSpoolName(uid: number): string {
  return `fleetflame-${uid}`;
}
