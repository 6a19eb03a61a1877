import { existsSync } from 'node:fs';
import { UserError } from '../../profile/errors.ts';
import type { Labels } from '../../profile/labels.ts';
import { packagePath } from '../../runtime/package.ts';

export function agentLibraryPath(): string {
  const path = packagePath('build', 'libfleetflame.so');
  if (existsSync(path)) return path;
  throw new UserError(
    `The native agent has not been built. Install a JDK and a C++ compiler (on Debian or Ubuntu: apt install default-jdk-headless g++), then run "npm run build" in ${packagePath()}.`,
  );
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
export function unescapeValue(value: string): string {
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
