import { type Command, Option } from 'commander';
import { EXPORT_FORMATS } from '../profile/formats/export-formats.ts';
import { withApiAccess } from './access-options.ts';
import { addDiffOptions } from './diff/diff-command.ts';
import type { ImportFlags } from './manage/import-files.ts';
import { labelOption } from './options.ts';
import { refuseFile } from './views/profile-sources.ts';
import { type CommonFlags, Question } from './views/question.ts';
import { groupingOption, stackOptions, VIEW_COMMANDS } from './views/view-commands.ts';
import { exportCommand } from './views/write-export.ts';

function clientCommand(program: Command, name: string, description: string, examples: string[]): Command {
  return withApiAccess(
    program.command(name).description(description),
    name === 'import' ? 'ingest' : 'read',
  ).addHelpText('after', `\nExamples:\n${examples.map((example) => `  fleetflame ${name} ${example}`).join('\n')}`);
}

function withQuery(command: Command, options: Option[]): Command {
  for (const option of options) command.addOption(option);
  return command.argument(
    '[query]',
    'a profile type and a selector, such as cpu{service_name="checkout"}; plain cpu means every service',
  );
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
      (await import('./manage/import-files.ts')).importFiles(paths, flags),
    );

  for (const { name, description, examples, options, view } of VIEW_COMMANDS) {
    withQuery(clientCommand(program, name, description, examples), options)
      .option('--json', 'print the answer, or the error, as JSON')
      .action(async (argument: string | undefined, flags: CommonFlags) => {
        if (!options.some(({ long }) => long === '--file')) refuseFile(argument);
        const question = new Question<never>(argument, flags);
        question.present(await view(question));
      });
  }

  const diffExamples = [
    `'cpu{service_name="checkout",version="2"}' --base 'cpu{service_name="checkout",version="1"}' --fail-above 5`,
    `'cpu{service_name="checkout"}' --from now-1h --base-to now-7d`,
    '--base-file base-*.pb.gz --file change-*.pb.gz --fail-above 5 --markdown',
  ];
  addDiffOptions(
    withQuery(
      clientCommand(program, 'diff', 'say what costs more or less than in a base, and what is noise', diffExamples),
      [...stackOptions(), groupingOption()],
    ),
  );

  const exportExamples = [
    `'cpu{service_name="checkout"}' > checkout.collapsed`,
    'cpu --format pprof --output cpu.pb.gz',
    'alloc --format csv --output functions.csv',
    'cpu --format html --output cpu.html',
  ];
  withQuery(
    clientCommand(program, 'export', "write a merged profile, with values in its type's unit", exportExamples),
    stackOptions(),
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
