import { statSync } from 'node:fs';
import { Option } from 'commander';
import { quote, UserError } from '../../profile/errors.ts';
import { OWN_TYPES } from '../../profile/profile-types.ts';
import { readQuery } from '../../profile/selector-syntax.ts';

const QUERY = /^\s*\w+\s*(?:\{|$)/;
const PROFILE_PATH = /\/|\.(?:gz|pb|pprof|jfr|txt|collapsed|folded)$/i;

const isFile = (path: string): boolean => statSync(path, { throwIfNoEntry: false })?.isFile() === true;

/** One that is missing counts too, so that the error says so. */
function namesFile(argument = ''): boolean {
  return !argument.includes('{') && (PROFILE_PATH.test(argument) || (argument.includes('.') && isFile(argument)));
}

export function filesOption(flag: string, description: string): Option {
  return new Option(`${flag} <path...>`, description).argParser((path, paths: string[] = []) => [...paths, path]);
}

/** A selector alone means `cpu`, and no query at all means that of every service. */
export function withType(argument = ''): string {
  return /^\s*(?:\{|$)/.test(argument) ? `cpu${argument.trim()}` : argument;
}

/** For a command that has no use for the type. It would take a lone name for one, and answer for every service. */
export function refuseLoneName(query: string): void {
  const { type, matchers } = readQuery(query);
  if (matchers.length === 0 && !OWN_TYPES.some(({ name }) => name === type))
    throw new UserError(`${quote(query)} is no selector. For a service, write {service_name=${quote(query)}}.`);
}

/** For a command that only a server can answer. */
export function refuseFile(argument: string | undefined): void {
  if (namesFile(argument))
    throw new UserError(`This command reads no files. Store ${argument} with "fleetflame import", and give a query.`);
}

/** Tells a command's query from its files, in whichever order they were typed. With no files, it asks a server. */
export function sourcesOf(
  argument: string | undefined,
  paths: string[] = [],
  hasOtherFiles = false,
): { query: string; files: string[] } {
  if (argument !== undefined && namesFile(argument)) return { query: 'cpu', files: [argument, ...paths] };
  const last = paths.at(-1) ?? '';
  if (argument === undefined && paths.length > 1 && QUERY.test(last) && !isFile(last))
    return { query: last, files: paths.slice(0, -1) };
  if (argument === undefined && paths.length === 0 && !hasOtherFiles)
    throw new UserError('Give a query, such as cpu{service_name="checkout"}, or a profile with --file.');
  return { query: withType(argument), files: paths };
}
