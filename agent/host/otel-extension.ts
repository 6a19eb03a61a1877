// For `fleetflame run`: adds the extension to a command that starts OpenTelemetry's Java agent.
import { copyFileSync, existsSync } from 'node:fs';
import { basename, join } from 'node:path';
import { messageOf } from '../../profile/errors.ts';
import { isOptionVariable, optionFilesOf, readText } from './attach/command-jvms.ts';
import { attempt, Handle } from './folder.ts';
import { MANIFEST_PATH, readArchive } from './identity/manifest.ts';
import { JARS } from './jars.ts';

export interface Launch {
  command: string[];
  environment: NodeJS.ProcessEnv;
}

const PROPERTY = 'otel.javaagent.extensions';
const VARIABLE = 'OTEL_JAVAAGENT_EXTENSIONS';
/** The agent takes a setting from a system property, from its own arguments, from a variable or from a file. */
const EXTENSIONS = /(?:otel\.javaagent\.extensions|OTEL_JAVAAGENT_EXTENSIONS)=/g;
const CONFIGURATION_FILE = /(?:otel\.javaagent\.configuration-file|OTEL_JAVAAGENT_CONFIGURATION_FILE)=/g;
const JAVA_AGENT = /-javaagent:/g;
const IN_PROPERTIES_FILE = /^[ \t]*otel\.javaagent\.extensions[ \t]*[=: ][ \t]*(.*)$/gm;
/** What would end or change a path inside a list of options. */
const UNSAFE_IN_OPTIONS = /[\s,;"'`$\\]/;

/** What follows each match, up to the end of its word. The quotes of a word may open before the match or after it. */
function valuesAfter(pattern: RegExp, texts: string[]): string[] {
  return texts.flatMap((text) =>
    [...text.matchAll(pattern)].map((match) => {
      const before = text.slice(0, match.index);
      const rest = text.slice(match.index + match[0].length);
      if (/^(-D)?$/.test(before) && !/\s-/.test(rest)) return rest.trim();
      const quoted = /["'](-D)?$/.test(before) && /^((?:(?!\s-)[^"'\n])*)["']/.exec(rest);
      return (quoted || /^"([^"]*)"/.exec(rest) || /^'([^']*)'/.exec(rest) || /^([^\s"';]*)/.exec(rest))?.[1] ?? '';
    }),
  );
}

/** Vendors' builds of the agent have other names, and a jar that a script names by a variable cannot be opened. */
async function isOpenTelemetry(argument: string): Promise<boolean> {
  const [path] = argument.split('=');
  if (/opentelemetry|otel/i.test(basename(path))) return true;
  const jar = attempt(() => Handle.following(path));
  try {
    const manifest = jar && (await readArchive(jar, [MANIFEST_PATH])).get(MANIFEST_PATH);
    return /^Premain-Class:.*(opentelemetry|otel)/im.test(manifest ?? '');
  } finally {
    jar?.close();
  }
}

/** An entry of the list may be a folder of jars. */
function holdsOurs(list: string): boolean {
  return list.includes('fleetflame-otel') || list.split(',').some((entry) => existsSync(join(entry, JARS.otel.file)));
}

function pathForOptions(jar: string, scratchFolder: string): string {
  if (!UNSAFE_IN_OPTIONS.test(jar)) return jar;
  const copy = join(scratchFolder, JARS.otel.file);
  if (UNSAFE_IN_OPTIONS.test(copy)) throw new Error(`Neither ${jar} nor TMPDIR is a path that JVM options can hold.`);
  copyFileSync(jar, copy);
  return copy;
}

function literal(value: string): string {
  if (!/[$`]/.test(value)) return value;
  throw new Error(
    `The command's script works out "${value}" by itself. There, add the path that "fleetflame agent-path --otel" prints to ${PROPERTY}.`,
  );
}

function withExtension(launch: Launch, inFiles: string[], jar: string): Launch {
  const addTo = (list: string): string => (holdsOurs(list) ? list : [list, jar].filter(Boolean).join(','));
  // At the front, since the end of a value is not certain in text that a shell has yet to read.
  const edit = (text: string): string =>
    valuesAfter(EXTENSIONS, [text]).some(holdsOurs) ? text : text.replace(EXTENSIONS, (start) => `${start}${jar},`);
  const command = launch.command.map(edit);
  const environment = { ...launch.environment };
  const variables = Object.keys(environment).filter(isOptionVariable);
  for (const name of variables) environment[name] = edit(environment[name] ?? '');

  // A file cannot be edited, but _JAVA_OPTIONS outranks all that it can say.
  const inFile = valuesAfter(EXTENSIONS, inFiles).at(-1);
  const isOutranked = valuesAfter(EXTENSIONS, [...command, environment._JAVA_OPTIONS ?? '']).length > 0;
  if (
    inFile !== undefined &&
    !isOutranked &&
    !holdsOurs(inFile) &&
    !inFiles.some((text) => /agent-path --otel/.test(text))
  ) {
    environment._JAVA_OPTIONS = `${environment._JAVA_OPTIONS ?? ''} "-D${PROPERTY}=${addTo(literal(inFile))}"`.trim();
  }

  // The variable in turn outranks the agent's configuration file, so it must repeat what that lists.
  const options = [...variables.map((name) => environment[name] ?? ''), ...inFiles, ...command];
  const file = valuesAfter(CONFIGURATION_FILE, options).at(-1) ?? environment.OTEL_JAVAAGENT_CONFIGURATION_FILE;
  const listed = (): string | undefined => {
    const text = readText(literal(file ?? '').replace(/^~(?=\/)/, environment.HOME ?? '~'))?.replace(/\\\r?\n\s*/g, '');
    return [...(text ?? '').matchAll(IN_PROPERTIES_FILE)].at(-1)?.[1].trim();
  };
  if (valuesAfter(EXTENSIONS, options).length === 0 || environment[VARIABLE]) {
    environment[VARIABLE] = addTo(environment[VARIABLE] || (file && listed()) || '');
  }
  return { command, environment };
}

/**
 * The launch with the extension among the user's own, if it starts OpenTelemetry's agent as far as can be seen from its
 * arguments, variables, option files and script. If the extension cannot be added, the launch is unchanged.
 */
export async function addOtelExtension(
  launch: Launch,
  findJar: () => string,
  scratchFolder: string,
): Promise<Launch & { problem?: string }> {
  const { command, environment } = launch;
  const inFiles = optionFilesOf(command, environment);
  const inVariables = Object.keys(environment)
    .filter(isOptionVariable)
    .map((name) => environment[name] ?? '');
  const agents = valuesAfter(JAVA_AGENT, [...command, ...inVariables, ...inFiles]);
  const isUnknown = (agent: string): boolean => /[$`]/.test(agent);
  const isTraced =
    (await Promise.all(agents.map(isOpenTelemetry))).includes(true) ||
    (agents.some(isUnknown) &&
      /opentelemetry|otel/i.test([...inFiles, ...command, ...Object.keys(environment)].join()));
  if (!isTraced) return launch;
  try {
    return withExtension(launch, inFiles, pathForOptions(findJar(), scratchFolder));
  } catch (error) {
    return { ...launch, problem: `Samples will have no endpoints or traces. ${messageOf(error)}` };
  }
}
