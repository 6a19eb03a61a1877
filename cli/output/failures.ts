// People read an error on standard error. A program that asked for JSON also finds it where the answer would be.
import type { Command } from 'commander';
import { messageOf, UserError } from '../../profile/errors.ts';
import { printableJson, printableLines } from '../../profile/printable.ts';

function takesJson({ options, commands }: Command): boolean {
  return options.some(({ long }) => long === '--json') || commands.some(takesJson);
}

function isGivenJson(command: Command): boolean {
  return command.getOptionValue('json') === true || command.commands.some(isGivenJson);
}

/** A mistake may end the parsing before `--json` is reached. After `run`, that flag is another program's. */
export function wantsJson(program: Command, args = process.argv.slice(2)): boolean {
  const command = program.commands.find((each) => each.name() === args[0]) ?? program;
  return takesJson(command) && (args.includes('--json') || isGivenJson(command));
}

export function printError(error: unknown, isJson = false): void {
  const isExpected = error instanceof UserError;
  if (isJson) console.log(printableJson({ error: messageOf(error), nearest: isExpected ? error.nearest : undefined }));
  console.error(isExpected ? `fleetflame: ${printableLines(error.message)}` : error);
}

/** `text` is Commander's. */
export function printUsageError(text: string, isJson: boolean): void {
  // A misspelt flag's value may be a secret.
  const shown = text.replace(/^(error: unknown option '[^=]*)=.*'/s, "$1'");
  if (isJson) console.log(printableJson({ error: shown.replace(/^error: /, '').trim() }));
  process.stderr.write(shown);
}
