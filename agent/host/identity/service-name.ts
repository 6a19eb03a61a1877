import { basename } from 'node:path';
import { unwrapped } from '../../../profile/control/settings.ts';
import { MAX_SERVICE_NAME_LENGTH } from '../../../profile/labels.ts';
import { parseOtelAttributes } from '../agent-options.ts';
import { isArchive, type Manifest } from './manifest.ts';

export interface NameClues {
  /** The agent option. */
  service: string;
  otelServiceName: string;
  otelResourceAttributes: string;
  /** What the program calls itself, where that counts. */
  applicationName?: string;
  /** The main class, `module/class`, source file or jar. */
  javaCommand: string;
}

export const UNKNOWN_SERVICE = 'unknown-java';

/** Names that many programs share. */
const GENERIC = /^(app|application|main|service|server|start|run|runner|launcher|jarlauncher|bootstrap|root)$/i;

export function nameOfClass(mainClass: string): string {
  const qualified = mainClass.slice(mainClass.lastIndexOf('/') + 1).replace(/\.java$/, '');
  const simple = qualified.slice(qualified.lastIndexOf('.') + 1);
  return GENERIC.test(simple) ? qualified : simple;
}

/** Without its version, or each release would be a service of its own; nor the number of a temporary file. */
export function stemOfArchive(path: string): string {
  return basename(path)
    .replace(/\.[jwe]ar$/i, '')
    .replace(/(?<=\D)[-_]?\d{15,}[-_\d]*$/, '')
    .replace(/(?<=.)[-_]v?\d+(?:[.-].*)?$/s, '');
}

export function isGeneric(name: string): boolean {
  return GENERIC.test(name);
}

/** What a command's name is taken from: a class with its package, a jar's name, or its title. */
export function entryPoint(javaCommand: string, { title, mainClass }: Manifest): { text: string; isClass: boolean } {
  if (!isArchive(javaCommand)) return { text: javaCommand, isClass: true };
  const stem = stemOfArchive(javaCommand);
  if (!isGeneric(stem)) return { text: stem, isClass: false };
  return { text: title ?? mainClass ?? stem, isClass: !title && mainClass !== undefined };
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

/** The name that someone chose for this JVM, or empty. */
export function chosenName({ service, otelServiceName, otelResourceAttributes }: NameClues): string {
  const names = [service, otelServiceName, parseOtelAttributes(otelResourceAttributes).get('service.name') ?? ''];
  return names.map(unwrapped).find(Boolean) ?? '';
}

/** The name that the first clue gives, and that name made valid. */
export function serviceName(clues: NameClues, manifest: Manifest): { given: string; valid: string } {
  const { text, isClass } = entryPoint(clues.javaCommand, manifest);
  const given = chosenName(clues) || clues.applicationName || (isClass ? nameOfClass(text) : text) || UNKNOWN_SERVICE;
  return { given, valid: validServiceName(given) };
}
