import { existsSync, readFileSync, statSync } from 'node:fs';
import { splitAgentOptions, unwrapped } from '../../profile/control/settings.ts';
import { UserError } from '../../profile/errors.ts';
import type { Labels } from '../../profile/labels.ts';
import { packagePath } from '../../runtime/package.ts';
import { incompatibility } from './attach/compatibility.ts';
import { attempt, Handle } from './folder.ts';

export const LIBRARY_NAME = 'libfleetflame.so';
const LIBC_PATH = /\/.*\/(ld-musl-.*|libc\.musl-.*|libc\.so.*|libc-[\d.]+\.so)$/m;

export function portableLibraryPath(processor: string): string {
  return packagePath('build', `linux-${processor}`, LIBRARY_NAME);
}

/** Why the library would not load on this machine, going by Node's own processor and C library. */
function misfitHere(library: Buffer): string | undefined {
  const [libcPath] = LIBC_PATH.exec(attempt(() => readFileSync('/proc/self/maps', 'utf8')) ?? '') ?? [];
  const executable = attempt(() => Handle.following(process.execPath).use((file) => file.readStart(64)));
  if (!libcPath || !executable) return undefined;
  return incompatibility(library, { executable, libcPath, libc: attempt(() => readFileSync(libcPath)) });
}

let checkedLibrary: { path: string; content: Buffer; changedMs: number } | undefined;

/**
 * The library that was compiled here, which a release does not have, or else the portable one. Never one that this
 * machine cannot load, as from a package that was packed on another: in -agentpath it would stop a JVM from starting.
 * It is read again only if the file has changed.
 */
export function agentLibrary(): { path: string; content: Buffer } {
  if (process.platform !== 'linux') throw new UserError('The native agent runs only on Linux.');
  const path = [packagePath('build', LIBRARY_NAME), portableLibraryPath(process.arch)].find(existsSync);
  if (!path) {
    throw new UserError(
      'The native agent has not been built. Install a release of Fleetflame. Or install a JDK and a C++ compiler (on Debian or Ubuntu: apt install default-jdk-headless g++), then run "npm run build" in a clone, or install the package again.',
    );
  }
  const changedMs = statSync(path).ctimeMs;
  if (checkedLibrary?.path === path && checkedLibrary.changedMs === changedMs) return checkedLibrary;
  const content = readFileSync(path);
  const misfit = misfitHere(content);
  if (misfit) throw new UserError(`The agent in ${path} does not suit this machine. ${misfit}.`);
  checkedLibrary = { path, content, changedMs };
  return checkedLibrary;
}

export function agentLibraryPath(): string {
  return agentLibrary().path;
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
  return value.replace(/[,;%\s"'“”„‘’]/g, (character) =>
    Buffer.from(character).toString('hex').toUpperCase().replace(/../g, '%$&'),
  );
}

export function formatAgentOptions({ service, spool, labels = {}, options = '' }: AgentSettings): string {
  const pairs = [
    ['service', service],
    ['spool', spool],
    ...Object.entries(labels).map(([name, value]) => [`label.${name}`, value]),
  ];
  const formatted = pairs.map(([key, value]) => value && `${key}=${escapeOptionValue(value)}`);
  return [...formatted, ...splitAgentOptions(options)].filter(Boolean).join(',');
}

/** Undoes `%XX`, in an agent option or an OpenTelemetry attribute. */
function unescapeValue(value: string): string {
  return value.replace(/(?:%[\da-f]{2})+/gi, (run) => Buffer.from(run.replaceAll('%', ''), 'hex').toString());
}

function pairsOf(parts: string[]): [key: string, value: string][] {
  return parts.flatMap((part): [string, string][] => {
    const equals = part.indexOf('=');
    return equals > 0 ? [[part.slice(0, equals).trim(), part.slice(equals + 1).trim()]] : [];
  });
}

/** Reads options as the agent does. Keys are in lower case. */
export function parseAgentOptions(text: string): Map<string, string> {
  const pairs = pairsOf(splitAgentOptions(text));
  return new Map(pairs.map(([key, value]) => [key.toLowerCase(), unescapeValue(unwrapped(value))]));
}

/** The options of this agent's `-agentpath`, if that is among a JVM's arguments. */
export function findAgentOptions(jvmArguments: string[]): Map<string, string> | undefined {
  const agentPath = jvmArguments.findLast((argument) => /^-agentpath:[^=]*fleetflame/.test(argument));
  return agentPath === undefined ? undefined : parseAgentOptions(agentPath.replace(/^[^=]*=?/, ''));
}

export function parseOtelAttributes(text: string): Map<string, string> {
  return new Map(pairsOf(text.split(',')).map(([key, value]) => [key, unescapeValue(value)]));
}

/** Where agents write when they are given no `spool`, by the uid that the JVM itself sees. */
export function defaultSpoolName(uid: number): string {
  return `fleetflame-${uid}`;
}
