import { basename } from 'node:path';
import { MAX_SERVICE_NAME_LENGTH } from '../../../profile/labels.ts';
import { parseOtelAttributes } from '../agent-options.ts';
import { isArchive, type Manifest } from './manifest.ts';

export interface NameClues {
  /** The agent option. */
  service: string;
  otelServiceName: string;
  otelResourceAttributes: string;
  /** Spring's name for the program, where it can be seen. */
  applicationName?: string;
  /** The main class, `module/class`, source file or jar. */
  javaCommand: string;
}

const UNKNOWN_SERVICE = 'unknown-java';

/** Names that many programs share. */
const GENERIC = /^(app|application|main|service|server|start|run|runner|launcher|jarlauncher|bootstrap|root)$/i;

function nameOfClass(mainClass: string): string {
  const qualified = mainClass.slice(mainClass.lastIndexOf('/') + 1).replace(/\.java$/, '');
  const simple = qualified.slice(qualified.lastIndexOf('.') + 1);
  return GENERIC.test(simple) ? qualified : simple;
}

/** A version in the jar's name is left out, or each release would be a service of its own. */
function nameOfJar(path: string, { title, mainClass }: Manifest): string {
  const name = basename(path)
    .slice(0, -'.jar'.length)
    .replace(/(?<=.)[-_]v?\d+(?:[.-].*)?$/s, '');
  if (!GENERIC.test(name)) return name;
  return title ?? (mainClass ? nameOfClass(mainClass) : name);
}

export function withoutControlCharacters(text: string): string {
  return text.replace(/\p{Cc}/gu, ' ').trim();
}

/** Cuts text without splitting a character. */
export function cut(text: string, length: number): string {
  return text.length > length ? text.slice(0, length).replace(/[\ud800-\udbff]$/, '') : text;
}

export function validServiceName(name: string): string {
  return cut(withoutControlCharacters(name), MAX_SERVICE_NAME_LENGTH).trim() || UNKNOWN_SERVICE;
}

/** The name that the first clue gives, and that name made valid. */
export function serviceName(clues: NameClues, manifest: Manifest): { given: string; valid: string } {
  const { service, otelServiceName, otelResourceAttributes, javaCommand } = clues;
  const given =
    service.trim() ||
    otelServiceName.trim() ||
    parseOtelAttributes(otelResourceAttributes).get('service.name') ||
    clues.applicationName ||
    (isArchive(javaCommand) ? nameOfJar(javaCommand, manifest) : nameOfClass(javaCommand)) ||
    UNKNOWN_SERVICE;
  return { given, valid: validServiceName(given) };
}
