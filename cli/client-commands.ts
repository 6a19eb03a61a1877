import { createWriteStream } from 'node:fs';
import { pipeline } from 'node:stream/promises';
import { type Command, Option } from 'commander';
import { messageOf, UserError } from '../profile/errors.ts';
import { printable, printableJson, printableLines } from '../profile/printable.ts';
import type { FunctionsAnswer } from '../services/query/api/functions.ts';
import { withApiAccess } from './access-options.ts';
import { type ApiTarget, callApi, getJson, splitTarget } from './api-client.ts';
import { addDiffOptions } from './diff-command.ts';
import type { ImportFlags } from './import-files.ts';
import { labelOption, wholeNumber } from './options.ts';
import { formatTime, formatWeight } from './text.ts';

interface RangeFlags extends ApiTarget {
  from?: string;
  to?: string;
}

function printWarnings(warnings: string[]): void {
  for (const warning of warnings) console.error(`Note: ${printable(warning)}`);
}

function printTable({ functions, total, unit, averaged, samples, isCounted, fromMs, toMs }: FunctionsAnswer): void {
  const range = `from ${formatTime(fromMs)} to ${formatTime(toMs)}`;
  if (functions.length === 0) {
    console.log(`No samples match ${range}. Check the selector, or widen the range with --from.`);
    return;
  }
  const row = (cells: string[], name: string): void =>
    console.log(`${cells.map((cell, i) => cell.padStart(i % 2 ? 7 : 12)).join('')}  ${name}`);
  const cells = (weight: number): string[] => [formatWeight(weight, unit), `${((100 * weight) / total).toFixed(1)}%`];
  const sampled = averaged ? 'on average' : `in ${samples.toLocaleString('en')} samples`;
  const basis = isCounted ? '(counted, not sampled)' : sampled;
  console.log(`${formatWeight(total, unit)} ${basis} ${range}\n`);
  row(['SELF', '', 'TOTAL', ''], 'FUNCTION');
  for (const entry of functions) row([...cells(entry.self), ...cells(entry.total)], printable(entry.name));
}

async function top(
  query: string,
  { json, ...flags }: RangeFlags & { limit: number; sort: string; json?: true },
): Promise<void> {
  const [target, parameters] = splitTarget(flags);
  const answer = await getJson<FunctionsAnswer>(target, 'functions', { query, ...parameters });
  if (json) console.log(printableJson(answer));
  else printTable(answer);
  printWarnings(answer.warnings);
}

async function exportProfile(
  query: string,
  { output, ...flags }: RangeFlags & { format: string; output?: string },
): Promise<void> {
  const isForTerminal = !output && process.stdout.isTTY;
  if (flags.format === 'pprof' && isForTerminal) throw new UserError('pprof is binary. Name a file with --output.');
  const [target, parameters] = splitTarget(flags);
  const response = await callApi(target, 'export', { query, ...parameters });
  const content = isForTerminal ? [printableLines(await response.text())] : (response.body ?? []);
  await pipeline(content, output ? createWriteStream(output) : process.stdout).catch((error: NodeJS.ErrnoException) => {
    if (error.code !== 'EPIPE') throw new UserError(`The export was not written whole: ${messageOf(error)}`);
  });
  printWarnings(JSON.parse(decodeURIComponent(response.headers.get('fleetflame-warnings') ?? '[]')));
}

function clientCommand(program: Command, name: string, description: string, examples: string[]): Command {
  return withApiAccess(
    program.command(name).description(description),
    name === 'import' ? 'ingest' : 'read',
  ).addHelpText('after', `\nExamples:\n${examples.map((example) => `  fleetflame ${name} ${example}`).join('\n')}`);
}

function withSelection(command: Command): Command {
  return command
    .argument(
      '<query>',
      'a profile type and a selector, such as cpu{service_name="checkout"}; plain cpu means every service',
    )
    .option('--from <time>', 'now-1h, RFC 3339, or Unix seconds or milliseconds (default: an hour before --to)')
    .option('--to <time>', 'the end, not included (default: now)');
}

export function addClientCommands(program: Command): void {
  const importExamples = [
    'recording.jfr --service checkout --label env=prod',
    'stacks.txt --service batch --at now-2h --rate 1000',
  ];
  clientCommand(
    program,
    'import',
    'store JFR recordings, pprof profiles or collapsed text, gzipped or not',
    importExamples,
  )
    .argument('<file...>', 'the format is told by content; - reads standard input')
    .requiredOption('--service <name>', 'the service that they belong to')
    .addOption(labelOption('a label for them'))
    .option('--at <time>', "when they start (default: the file's own time, else they end now)")
    .option('--type <type>', 'the profile type of collapsed text (default: cpu)')
    .option('--rate <hertz>', 'samples a second of collapsed text (default: 100), or of a recording that does not say')
    .action(async (paths: string[], flags: ImportFlags) =>
      (await import('./import-files.ts')).importFiles(paths, flags),
    );

  withSelection(
    clientCommand(program, 'top', 'list the costliest functions', [
      'cpu',
      `'cpu{service_name="checkout"}' --from now-15m`,
    ]),
  )
    .option('--limit <count>', 'most functions to list', wholeNumber(1, 1_000_000), 20)
    .addOption(new Option('--sort <column>', 'what to rank by').choices(['self', 'total', 'name']).default('self'))
    .option('--json', "print the API's answer")
    .action(top);

  const diffExamples = [
    `'cpu{service_name="checkout",version="2"}' --base 'cpu{service_name="checkout",version="1"}' --fail-above 5`,
    `'cpu{service_name="checkout"}' --from now-1h --base-to now-7d`,
  ];
  addDiffOptions(
    withSelection(
      clientCommand(program, 'diff', 'say what costs more or less than in a base, and what is noise', diffExamples),
    ),
  );

  const exportExamples = [
    `'cpu{service_name="checkout"}' > checkout.collapsed`,
    'cpu --format pprof --output cpu.pb.gz',
    'alloc --format csv --output functions.csv',
  ];
  withSelection(
    clientCommand(program, 'export', "write a merged profile, with values in its type's unit", exportExamples),
  )
    .addOption(
      new Option('--format <format>', 'the file format; csv is the function table')
        .choices(['collapsed', 'pprof', 'speedscope', 'csv'])
        .default('collapsed'),
    )
    .option('-o, --output <file>', 'where to write it (default: standard output)')
    .action(exportProfile);
}
