import { basename, dirname, isAbsolute, resolve } from 'node:path';

/** Launcher options whose value is the next argument. */
const TAKES_VALUE =
  /^(-cp|-classpath|-p|--(class-path|module-path|upgrade-module-path|add-(modules|opens|exports|reads)|limit-modules|patch-module|enable-native-access|source))$/;

export interface JavaLaunch {
  /** The JVM's options, weakest first. */
  options: string[];
  /** The main class, `module/class`, source file or jar; never the program's arguments. Empty if unknown. */
  command: string;
}

/** Splits at white space outside quotes, as the JVM does with its variables. */
export function splitOptions(text: string): string[] {
  return (text.match(/(?:[^\s"']|"[^"]*"|'[^']*')+/g) ?? []).map((word) =>
    word.replace(/"([^"]*)"|'([^']*)'/g, '$1$2'),
  );
}

function parseCommandLine([program = '', ...args]: string[]): JavaLaunch {
  // A tool such as javac, or a program that embeds a JVM: its arguments are its own.
  if (basename(program) !== 'java') {
    return {
      options: args.filter((arg) => /^(-J)?-(D|X|agentpath:)/.test(arg)).map((arg) => arg.replace(/^-J/, '')),
      command: '',
    };
  }
  const options: string[] = [];
  for (let i = 0; i < args.length; i++) {
    const arg = args[i];
    if (['-jar', '-m', '--module'].includes(arg)) return { options, command: args[i + 1] ?? '' };
    if (arg.startsWith('--module=')) return { options, command: arg.slice('--module='.length) };
    // The file may hold the main class, and what follows would then be the program's.
    if (arg.startsWith('@'))
      return { options: [...options, ...args.slice(i).filter((rest) => rest.startsWith('-'))], command: '' };
    if (!arg.startsWith('-')) return { options, command: arg };
    options.push(arg);
    if (TAKES_VALUE.test(arg)) i++;
  }
  return { options, command: '' };
}

export function parseJavaLaunch(commandLine: string[], environment: Map<string, string>): JavaLaunch {
  const variable = (name: string): string[] => splitOptions(environment.get(name) ?? '');
  const { options, command } = parseCommandLine(commandLine);
  return {
    options: [
      ...variable('JAVA_TOOL_OPTIONS'),
      ...variable('JDK_JAVA_OPTIONS'),
      ...options,
      ...variable('_JAVA_OPTIONS'),
    ],
    command,
  };
}

/** What follows `prefix` in the last option that starts with it. */
export function optionValue(options: string[], prefix: string): string {
  return options.findLast((option) => option.startsWith(prefix))?.slice(prefix.length) ?? '';
}

export function classPathOf(commandLine: string[], environment: Map<string, string>): string {
  const flagAt = commandLine.findIndex((argument) => /^(-cp|-classpath|--class-path)$/.test(argument));
  return (flagAt < 0 ? environment.get('CLASSPATH') : commandLine[flagAt + 1]) ?? '';
}

/** From an argument `--a.b=`, else the system property `a.b`, else the variable `A_B`, as the agent reads it. */
export function namingProperty(
  name: string,
  options: string[],
  commandLine: string[],
  environment: Map<string, string>,
): string {
  const variable = name.toUpperCase().replaceAll('.', '_');
  return (
    optionValue(commandLine, `--${name}=`) || optionValue(options, `-D${name}=`) || (environment.get(variable) ?? '')
  );
}

/** The state of a `-XX:` flag, or nothing if no option sets it. */
export function flagState(options: string[], name: string): boolean | undefined {
  const option = options.findLast((text) => text === `-XX:+${name}` || text === `-XX:-${name}`);
  return option === undefined ? undefined : option.startsWith('-XX:+');
}

/** CRaC refuses a checkpoint while native code holds a file open, as the agent does with its run's folder. */
export function takesCheckpoints(options: string[]): boolean {
  return optionValue(options, '-XX:CRaCCheckpointTo=') !== '';
}

/**
 * Where a JVM keeps its attach socket. Its counters are there too, and show whether it took up `-XX:AltTempDir`, as an
 * older JDK does not.
 */
export function tmpFolderOf(options: string[], perfDataPath: string): string {
  const chosen = optionValue(options, '-XX:AltTempDir=');
  if (!isAbsolute(chosen)) return '/tmp';
  return perfDataPath ? dirname(dirname(perfDataPath)) : resolve(chosen);
}
