import { type Command, Option } from 'commander';
import { EXPORT_FORMATS } from '../profile/formats/export-formats.ts';
import { SIGNAL_NAMES } from '../profile/signals.ts';
import { GROUPINGS } from '../services/query/api/common.ts';
import { ENDPOINT_SORTS } from '../services/query/api/endpoints.ts';
import { withApiAccess } from './access-options.ts';
import { addDiffOptions } from './diff-command.ts';
import { endpoints } from './endpoints.ts';
import { exportCommand } from './export.ts';
import type { ImportFlags } from './import-files.ts';
import { labelOption, wholeNumber } from './options.ts';
import { signals } from './signals.ts';
import { filesOption } from './sources.ts';
import { top } from './top.ts';

function clientCommand(program: Command, name: string, description: string, examples: string[]): Command {
  return withApiAccess(
    program.command(name).description(description),
    name === 'import' ? 'ingest' : 'read',
  ).addHelpText('after', `\nExamples:\n${examples.map((example) => `  fleetflame ${name} ${example}`).join('\n')}`);
}

function withSeries(command: Command, readsFiles = false): Command {
  if (readsFiles)
    command.addOption(filesOption('--file', 'in place of a server: profiles from record, or any that import takes'));
  return command
    .argument(
      readsFiles ? '[query]' : '<query>',
      'a profile type and a selector, such as cpu{service_name="checkout"}; plain cpu means every service',
    )
    .option('--from <time>', 'now-1h, RFC 3339, or Unix seconds or milliseconds (default: an hour before --to)')
    .option('--to <time>', 'the end, not included (default: now)');
}

function withSelection(command: Command, readsFiles = true): Command {
  return withSeries(command, readsFiles)
    .option('--pool <name>', 'keep only this thread pool')
    .option('--hide <pattern>', 'remove frames whose name contains this RE2 pattern; their callers take their weight')
    .option('--focus <function>', 'keep the stacks that hold this function, from it down')
    .option('--own', "charge each sample to its deepest frame of the service's own code")
    .option('--own-packages <prefixes>', 'what is own code (default: all but the JDK and well-known libraries)');
}

function groupingOption(scope = ''): Option {
  return new Option('--by <grouping>', `${scope}what a row stands for (default: function)`).choices(GROUPINGS);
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
      `'alloc{service_name="checkout"}' --own --by line --links`,
    ]),
  )
    .addOption(groupingOption())
    .option('--idle', 'count the wall time of idle threads too, as --json and --by thread_state do')
    .option('--links', 'add a link to the source of each function or line')
    .option('--limit <count>', 'most rows to list', wholeNumber(1, 1_000_000), 20)
    .addOption(new Option('--sort <column>', 'what to rank by').choices(['self', 'total', 'name']).default('self'))
    .option('--json', "print the API's answer")
    .action(top);

  const signalsExamples = [
    `'cpu{service_name="checkout"}' --from now-15m`,
    `'cpu{service_name="checkout"}' --group-by host --sort throttled`,
  ];
  withSeries(clientCommand(program, 'signals', 'show GC pauses, throttling, memory and threads', signalsExamples))
    .option('--group-by <label>', 'also list each value of this label; instance is one JVM')
    .addOption(new Option('--sort <signal>', 'what to rank those by (default: gc_pause)').choices(SIGNAL_NAMES))
    .option('--limit <count>', 'most of those to list', wholeNumber(1, 10_000), 20)
    .option('--json', "print the API's answer")
    .action(signals);

  withSelection(
    clientCommand(program, 'endpoints', "list each endpoint's requests, errors and percentiles, and what one costs", [
      `'cpu{service_name="checkout"}' --from now-15m`,
      `'wall{service_name="checkout",version="2"}' --sort p99Nanos`,
    ]),
    false,
  )
    .option('--limit <count>', 'most rows to list', wholeNumber(1, 10_000), 50)
    .addOption(new Option('--sort <column>', 'what to rank by').choices(ENDPOINT_SORTS).default('totalNanos'))
    .option('--json', "print the API's answer")
    .action(endpoints);

  const diffExamples = [
    `'cpu{service_name="checkout",version="2"}' --base 'cpu{service_name="checkout",version="1"}' --fail-above 5`,
    `'cpu{service_name="checkout"}' --from now-1h --base-to now-7d`,
    '--base-file base-*.pb.gz --file change-*.pb.gz --fail-above 5 --markdown',
  ];
  addDiffOptions(
    withSelection(
      clientCommand(program, 'diff', 'say what costs more or less than in a base, and what is noise', diffExamples),
    ).addOption(groupingOption()),
  );

  const exportExamples = [
    `'cpu{service_name="checkout"}' > checkout.collapsed`,
    'cpu --format pprof --output cpu.pb.gz',
    'alloc --format csv --output functions.csv',
    'cpu --format html --output cpu.html',
  ];
  withSelection(
    clientCommand(program, 'export', "write a merged profile, with values in its type's unit", exportExamples),
  )
    .addOption(
      new Option('--format <format>', 'the file format; csv is the function table, html a page that needs no server')
        .choices(EXPORT_FORMATS)
        .default('collapsed'),
    )
    .addOption(groupingOption('for csv: '))
    .option('-o, --output <file>', 'where to write it (default: standard output)')
    .action(exportCommand);
}
