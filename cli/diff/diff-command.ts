import { type Command, InvalidArgumentError, Option } from 'commander';
import { wholeNumber } from '../options.ts';
import { printError } from '../output/failures.ts';
import { filesOption } from '../views/profile-sources.ts';
import type { DiffFlags } from './run-diff.ts';

/** 1 means a regression, so nothing else may end with it. */
const ERROR_EXIT_CODE = 2;

function percent(text: string): number {
  if (!/^(\d+\.?\d*|\.\d+)%?$/.test(text)) throw new InvalidArgumentError('Use a percentage, such as 5 or 2.5.');
  return Number.parseFloat(text);
}

/** `command` already has the query, its range and the URL. */
export function addDiffOptions(command: Command): void {
  const requests = wholeNumber(1, Number.MAX_SAFE_INTEGER);
  command
    .option('--base <query>', 'what to compare against (default: the query)')
    .addOption(filesOption('--base-file', 'in place of a server: runs of the base, to compare with those of --file'))
    .option('--base-from <time>', "the start of the base's range (default: --from)")
    .option('--base-to <time>', "the end of the base's range (default: --to)")
    .option('--at <time>', 'compare the time after this moment with that before it (default: up to an hour of each)')
    .option(
      '--requests <count>',
      'requests that the query served, where they are not counted; give --base-requests too',
      requests,
    )
    .option('--base-requests <count>', 'requests that the base served', requests)
    .option('--warm-up <duration>', "how much of each JVM's start to leave out (default: 2m)")
    .addOption(
      new Option('--per <unit>', 'second compares rates, even of JVMs that ran to their end').choices(['second']),
    )
    .option('--fail-above <percent>', "fail if something grew by more than this share of the base's total", percent)
    .option('--limit <count>', 'most rows to list', wholeNumber(1, 1_000_000), 20)
    .option('--json', "print the API's answer")
    .addOption(new Option('--markdown', 'print the findings for a pull request').conflicts('json'))
    .addHelpText('after', '\nExit codes: 0 no regression that large, 1 one found, 2 error, 3 cannot tell.')
    .exitOverride(({ exitCode }) => process.exit(exitCode === 0 ? 0 : ERROR_EXIT_CODE))
    .action(async (query: string | undefined, flags: DiffFlags) => {
      // A reader that has gone, as after "| head", must not change the verdict.
      process.stdout.on('error', () => {});
      try {
        process.exitCode = await (await import('./run-diff.ts')).diffCommand(query, flags);
      } catch (error) {
        printError(error, flags.json);
        process.exitCode = ERROR_EXIT_CODE;
      }
    });
}
